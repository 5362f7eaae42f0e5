"""The Debian package, as lintian sees it and as dpkg installs it under systemd."""

import re
import shutil

import pytest

from harness import BUILD, ROOT, ctl, make, run
from lab import LAB, Guest, scenario
from test_systemd import groups, hot_totals, saved_samples

(DEB,) = BUILD.glob("perfrecd_*.deb")


def field(name, deb=DEB):
    return run("dpkg-deb", "-f", deb, name).stdout.strip()


# With dash as the shell, since BusyBox's would run its own dpkg.
DPKG = Guest("dpkg", cpus=1, systemd=True, installed=False,
             packages=("dash", "dpkg", "diffutils", "findutils", "init-system-helpers", "libc-bin", "perl-base",
                       "usr-is-merged",
                       *(each.split()[0] for deb in (DEB, LAB / "old.deb") for each in field("Depends", deb).split(","))),
             files=(("/root/old.deb", LAB / "old.deb"), ("/root/new.deb", LAB / "new.deb")))


def test_lintian_finds_no_error_and_no_warning():
    if not shutil.which("lintian"):
        pytest.skip("needs lintian")
    done = run("lintian", "--fail-on", "error,warning", DEB, status=None, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_package_has_the_programs_version_and_all_its_parts():
    assert ctl("--version").stdout.split()[1] == field("Version")
    assert run("dpkg-deb", "-I", DEB, "conffiles").stdout == "/etc/perfrecd/perfrecd.conf\n"
    listing = run("dpkg-deb", "-c", DEB).stdout
    for path in ("man1/perfrecd-ctl.1.gz", "man5/perfrecd.conf.5.gz", "man8/perfrecd.8.gz",
                 "bash-completion/completions/perfrecd-ctl", "zsh/vendor-completions/_perfrecd",
                 "libexec/perfrecd/perfrecd-summarize", "libexec/perfrecd/perfrecd-relay"):
        assert f"/{path}\n" in listing


def test_build_depends_has_what_the_makefile_needs():
    wanted = make("-s", "--no-print-directory", "--eval", "show: ; @echo '$(PACKAGES)'", "show").stdout.split()
    declared = re.search(r"^Build-Depends:(.*?)^\S", (ROOT / "debian/control").read_text(), re.M | re.S)[1]
    assert set(wanted) - set(re.sub(r"\s", "", declared).split(",")) == {"gcc", "libc6-dev"}


def sums(out, step):
    return set(out.text(f"{step}/sums").splitlines())


@pytest.mark.parametrize("step, version", [("installed", "~old"), ("upgraded", ""), ("again", "")])
@scenario("package", DPKG)
def test_the_service_runs_the_installed_program(out, step, version):
    assert out.text(f"{step}/package") == f"installed {field('Version')}{version}"
    assert out.text(f"{step}/active").split() == ["active"] * 2
    assert out.text(f"{step}/enabled").split() == ["enabled"] * 2
    assert out.text(f"{step}/troubled") == ""
    # A process of the version before would show as "(deleted)".
    assert set(out.text(f"{step}/running").splitlines()) == {
        "/usr/sbin/perfrecd", "/usr/libexec/perfrecd/perfrecd-metrics", "/usr/libexec/perfrecd/perfrecd-upload"}
    assert 'perfrecd_session_state{session="client",state="recording"} 1' in out.text(f"{step}.metrics")
    assert int(out.text("group").split(":")[2]) < 1000


@pytest.mark.parametrize("step", ["upgraded", "again"])
@scenario("package", DPKG)
def test_an_upgrade_takes_the_metrics_program_out_of_the_group(out, step):
    assert groups(out, f"{step}.metrics-process", f"{step}.groups") == {"perfrecd-status"}


@scenario("package", DPKG)
def test_upgrade_and_removal_keep_the_config_the_sessions_and_the_recordings(out, judge):
    assert "perfrecd.conf" in out.text("installed/sums") and "/client/" in out.text("installed/sums")
    assert sums(out, "installed") < sums(out, "upgraded") < sums(out, "removed") < sums(out, "again")
    truth = {tid: hot for tid, (hot, _) in out.truth().items()}
    assert len(truth) == 3 and hot_totals(saved_samples(out, "client")) == pytest.approx(truth, rel=0.02)
    assert out.json("hottest")["rows"][0]["function"] == "hot_faults"


@scenario("package", DPKG)
def test_removal_stops_the_service_and_purge_leaves_nothing(out):
    assert out.text("removed/package").startswith("config-files")
    assert out.text("removed/active").split() == ["inactive"] * 2
    assert out.text("removed/running") == out.text("left-open") == out.text("removed/troubled") == ""
    assert out.text("left") == ""
