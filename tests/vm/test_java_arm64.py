"""HotSpot's frames on arm64."""

from frames import fold, perf_stacks
from harness import BUILD
from javas import check_calls, check_split, named_share, whole_share
from lab import Guest, scenario

ARM = Guest("arm64-java", arch="arm64", cpus=1, packages=("openjdk-17-jre-headless",),
            files=(("/java.jar", BUILD / "tests" / "workloads" / "java.jar"),))

pytestmark = scenario("java", ARM)


def stacks_of(out, name):
    return perf_stacks(out.files(name), out.path / name / ".debug")


def test_the_split_is_right(out):
    stacks = stacks_of(out, "split")
    check_split(fold(stacks))
    assert named_share(stacks) >= 0.95 and whole_share(stacks) >= 0.95


def test_each_kind_of_frame_is_under_its_caller(out):
    stacks = stacks_of(out, "calls")
    check_calls(stacks)
    assert whole_share(stacks) >= 0.9
