"""The installed units, under systemd as pid 1 and Debian's default perf_event_paranoid."""

import collections
import re
import shutil

import pytest

from harness import leader_samples, perf, perf_samples
from lab import Guest, scenario

SYSTEMD = Guest("systemd", kernel="6.1", systemd=True, files=(("/usr/bin/perf", shutil.which("perf")),))
CAP_SYS_ADMIN = 1 << 21


def saved_samples(out, session):
    return [s for path in out.files(f"state/{session}")
            for s in perf_samples(path, "--buildid-dir", out.path / "state" / ".debug")]


def hot_totals(samples):
    sums = collections.Counter()
    for s in samples:
        if (s.event, s.symbol) == ("page-faults", "hot_faults"):
            sums[s.tid] += s.period
    return sums


def capabilities(out, name, kind):
    return [int(mask, 16) for mask in re.findall(rf"{kind}:\s+(\w+)", out.text(name))]


@scenario("service_life", SYSTEMD)
def test_the_unit_starts_unchanged_when_a_client_connects(out):
    assert out.number("paranoid") == 3 and out.text("drop-ins").strip() == ""
    assert (out.text("before-client"), out.text("after-client")) == ("inactive\n", "active\n")
    assert out.text("watchdog").strip() not in ("0", "infinity")
    assert out.text("result") == "success\n"
    assert not list((out.path / "state").glob("*/*.open"))


@scenario("service_life", SYSTEMD)
def test_a_session_goes_on_after_a_kill_and_its_files_have_symbols(out, judge):
    truth = {tid: hot for tid, (hot, _) in out.truth().items()}
    assert len(truth) == 2 and hot_totals(saved_samples(out, "s")) == pytest.approx(truth, rel=0.02)
    # The installed config has a session of its own, which mostly finds the kernel idle.
    assert any(s.symbol.endswith("safe_halt") or "idle" in s.symbol for s in saved_samples(out, "system"))


@scenario("headline", SYSTEMD)
def test_the_headline_command_leaves_rotating_files(out, judge):
    status = out.json("status")
    samples = saved_samples(out, status["name"])
    assert out.fallbacks()["hardware-pmu"] == "cycles is sampled as cpu-clock; cache-misses is not recorded"
    assert len(out.files(f"state/{status['name']}")) > 1 and len(samples) == status["groups"][0]["samples"]
    assert sum(s.period for s in samples if s.comm == "turns") / 1e9 == pytest.approx(23, rel=0.15)
    assert {"many", "some", "none"} & {s.symbol for s in samples}


@scenario("headline", SYSTEMD)
def test_a_member_goes_to_its_own_code_through_the_service(out, judge):
    made = sum(many + some for name in ("truth", "later") for many, some in out.truth(name).values())
    sums = collections.Counter()
    for s in saved_samples(out, "member"):
        sums[s.symbol] += s.period * ((s.comm, s.event) == ("turns", "page-faults"))
    assert sums.total() == pytest.approx(made, rel=0.02)
    assert [sums[name] / made for name in ("many", "some", "none")] == pytest.approx([0.75, 0.25, 0], abs=0.05)


@scenario("watchdog", SYSTEMD)
def test_the_watchdog_replaces_only_a_daemon_that_hangs(out):
    assert out.number("restarts-while-healthy") == 0
    assert "Watchdog timeout" in out.text("journal")


@scenario("rights", SYSTEMD)
def test_a_member_of_the_group_records_and_reports_without_force(out):
    assert out.text("modes").splitlines() == [f"root perfrecd {mode}" for mode in (750, 750, 640, 660)]
    assert re.search(r"% +private +private +\[\.\] hot_faults", out.text("report"))


@scenario("rights", SYSTEMD)
def test_a_user_outside_the_group_is_turned_away(out):
    for attempt in ("stranger-status", "stranger-peer"):
        assert out.number(f"{attempt}.exit") == 1 and "group" in out.text(attempt)
    assert "Permission denied" in out.text("stranger-cat")


@scenario("rights", SYSTEMD)
def test_cap_sys_admin_is_held_only_where_the_kernel_demands_it(out, judge):
    assert any(mask & CAP_SYS_ADMIN for mask in capabilities(out, "capabilities-3", "CapPrm"))
    masks = capabilities(out, "capabilities-2", "Cap...")
    assert len(masks) >= 4 and not any(mask & CAP_SYS_ADMIN for mask in masks)
    ((tid, (hot, _)),) = out.truth().items()
    assert hot_totals(saved_samples(out, "lean"))[tid] == pytest.approx(hot, rel=0.02)
    assert out.fallbacks() == {}


@scenario("unit", SYSTEMD)
def test_a_unit_is_followed_across_restarts_and_nothing_else_is_sampled(out, judge):
    pids = {int(pid) for pid in out.text("pids").split()}
    assert len(pids) == 3
    for session in ("s", "clock"):
        assert {s.pid for path in out.files(session) for s in perf_samples(path)} == pids
    # A new cgroup is attached to once it is seen, by when the service may have begun.
    sums = hot_totals(leader_samples(out.files()))
    assert sums[min(out.truth())] == 5000
    assert all(0.75 * hot <= sums[tid] <= hot for tid, (hot, _) in out.truth().items())


@scenario("metrics", SYSTEMD)
def test_the_metrics_unit_follows_the_config_and_the_service(out):
    assert out.text("states").split() == ["inactive", "active", "active", "inactive", "inactive"]
    assert re.findall(r"(\w+):2505 0+:0000 0A", out.text("tcp")) == ["0100007F"]
    assert not re.search(r"Uid:\s+0\s", out.text("process"))
    assert set(capabilities(out, "process", "Cap...")) == {0}


@scenario("metrics", SYSTEMD)
def test_the_metrics_unit_serves_the_figures_of_status(out):
    lines = out.text("settled-page").splitlines()
    series = dict(line.rsplit(" ", 1) for line in lines if line[0] != "#")
    (group,) = out.json("status")["groups"]
    served = series['perfrecd_samples_total{session="s",group="0",leader="page-faults"}']
    assert int(served) == group["samples"] >= 1000
    # One more than the recorder's own unit holds.
    assert int(series["perfrecd_processes"]) == len(out.text("recorder-pids").split()) + 1


def groups(out, process, table):
    numbers = " ".join(re.findall(r"^(?:Gid|Groups):(.*)", out.text(process), re.M)).split()
    return {line.split(":")[0] for line in out.text(table).splitlines() if line.split(":")[2] in numbers}


@scenario("metrics", SYSTEMD)
def test_the_metrics_unit_can_read_status_and_nothing_else(out):
    assert groups(out, "process", "groups") == {"perfrecd-status"}
    assert out.json("read-status")["sessions"] == []
    assert "only 'status'" in out.text("start-at-status")
    assert "permission denied" in out.text("start-at-control") and "permission denied" in out.text("outsider")


@scenario("state_dir", SYSTEMD)
def test_a_session_outlives_the_units_state_directory(out):
    ((tid, (hot, _)),) = out.truth().items()
    assert hot_totals(leader_samples(out.files())) == {tid: hot}
    assert out.text("mode") == "root perfrecd 750\n" and out.number("stored") == 0
    assert out.text("journal").count("exiting, so that systemd makes") == 2


@scenario("upload", SYSTEMD)
def test_the_upload_unit_takes_its_keys_as_a_credential_and_sends_every_file(out):
    assert "upload" not in out.json("off") and out.text("states").split() == ["inactive", "active", "inactive"]
    assert out.json("no-keys")["upload"]["error"] == "there are no keys for the store"
    assert "Credential=GUESTKEYID/" in out.text("headers")
    assert not re.search("GUESTKEYID|guestsecret", out.text("upload-journal") + out.text("done"))
    sent = out.files("bucket/profiles/guest/s")
    assert [(p.name, p.read_bytes()) for p in sent] == [(p.name, p.read_bytes()) for p in out.files("s")]
    assert out.json("done")["upload"]["uploaded_files"] == len(sent) >= 2
    assert list(out.path.glob("bucket/profiles/.debug/.build-id/*/*/elf"))
    assert len(out.files("bucket/profiles/guest/moved")) == 1


@scenario("upload", SYSTEMD)
def test_the_upload_unit_has_no_rights_and_no_control_socket(out):
    assert not re.search(r"Uid:\s+0\s", out.text("process"))
    assert set(capabilities(out, "process", "Cap...")) == {0}
    assert out.text("run-perfrecd") == ""


@scenario("use", SYSTEMD)
def test_a_members_command_runs_as_the_member_and_is_reported_with_names(out):
    assert "1000" in out.text("truth").splitlines()
    top = out.json("command.report")["rows"][0]
    assert (top["function"], top["binary"]) == ("hot_faults", "/tmp/mine")
    assert top["values"] == {"page-faults": 2000, "minor-faults": pytest.approx(2000, abs=1)}
    # The member may not read /proc/kallsyms' addresses, so these names are from the saved list.
    assert any("halt" in row["function"] or "idle" in row["function"] for row in out.json("system.report")["rows"])


@scenario("use", SYSTEMD)
@pytest.mark.parametrize("mode", ["dwarf", "auto"])
def test_stacks_without_frame_pointers_are_whole_system_wide(out, mode):
    assert out.json("auto.status")["stacks"]["tables"]["failed"] == 0
    stacks = [line for line in out.text(f"{mode}.folded").splitlines() if ";innermost" in line]
    whole = r"frameless;_start;.*;main;shop::cart::checkout;shop::Cart::total;.*;compare;innermost"
    assert stacks and all(re.match(whole, stack) for stack in stacks), stacks


@scenario("use", SYSTEMD)
def test_pressure_takes_a_snapshot_of_what_caused_it(out, judge):
    assert out.json("flight.status")["files"] == 1
    busy = collections.Counter(s.pid for s in saved_samples(out, "flight") if s.comm == "sh")
    assert len(busy) >= 3 and busy.total() > 20


@scenario("use", SYSTEMD)
def test_a_tracepoint_shows_its_fields_in_every_file(out, judge):
    scripts = [perf("script", "-i", path, "-F", "event,trace").stdout for path in out.files("state/switch")]
    assert len(scripts) == 3 and all(re.search(r"sched:sched_switch: .* ==> ", text) for text in scripts)
    assert all(re.search(r"(prev_comm=|: )sleep\b", text) for text in scripts[:2])


@scenario("history", SYSTEMD)
def test_the_unit_keeps_summaries_that_the_group_can_read(out):
    files, summaries = out.json("from-files"), out.json("from-summaries")
    assert "error" not in out.json("status")["history"] and summaries["read_from"]["files"] == 0
    assert summaries["rows"] == files["rows"]
    assert {row["binary"] for row in files["rows"] if row["function"] == "hot_faults"}
    assert out.text("modes").splitlines() == ["root perfrecd 750", *["root perfrecd 640"] * 3]
    assert "permission denied" in out.text("refused")
