"""Some kernels give every sample of one software event the ids of whichever sampler is served first."""

import pytest

from harness import leader_samples
from lab import scenario
from test_kernels import NEW, OLD


@pytest.mark.parametrize("session", ["plain", "group"])
@scenario("two_sessions", OLD, NEW)
def test_another_session_of_the_same_event_changes_nothing(out, session):
    ((hot, _),) = out.truth().values()
    periods = [s.period for s in leader_samples(out.files(session)) if s.symbol == "hot_faults"]
    assert (len(periods), sum(periods)) == (hot, hot)
