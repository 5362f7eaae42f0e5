"""The page, exported and served, used in headless Chromium as a person would."""

import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

import browser as chromium
from counted import CLOCK, FAULTS, MS, Counted
from explorer import ROW, Explorer
from harness import CTL, ctl, run, wait_for, workload
from histories import aged_days
from holdings import night
from made_up import Recording
from measured import four_kinds
from stripped import Library, sample_minutes


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not chromium.PROGRAM:
        pytest.skip("needs chromium")
    profile = tmp_path_factory.mktemp("chromium")
    started = chromium.Browser(profile)
    yield started
    started.close()
    shutil.rmtree(profile, ignore_errors=True)


@pytest.fixture(params=["exported", "served"])
def page(request, browser, scratch):
    explorer = Explorer(browser, scratch, request.param == "served")
    yield explorer
    explorer.close()
    assert not [each for each in browser.complaints() if each["params"].get("entry", {}).get("source") != "network"]


only_served = pytest.mark.parametrize("page", ["served"], indirect=True)
only_exported = pytest.mark.parametrize("page", ["exported"], indirect=True)


def known(scratch):
    """By page-faults, draw has 25% and parse 75%; by minor-faults, 80% and 20%."""
    recording = Recording()
    for second, (stack, counts) in enumerate([("main;draw", (5, 40)), ("main;parse", (5, 5)),
                                              ("main;parse;scan;scan", (10, 5))]):
        # A ratio takes ten samples.
        for _ in range(20):
            recording.hit(second, stack, counts)
    return recording.save(scratch / "known.data")


def phases(scratch):
    """Ten samples a second: 20 s of early and 20 of late, of which a quarter is steady throughout."""
    recording = Recording()
    for i in range(401):
        recording.hit(i / 10, "main;steady" if i % 4 == 0 else "main;early" if i < 200 else "main;late", (1, i % 3))
    return recording.save(scratch / "phases.data")


def deep(scratch):
    return Recording().hit(0, "aside", (1, 1)).hit(1, ";".join(f"f{i}" for i in range(60)), (19, 1)).save(
        scratch / "deep.data")


def test_it_zooms_by_mouse_and_by_keyboard(page, scratch):
    browser = page.open(known(scratch))
    assert all(each.startswith(page.address.partition("?")[0]) for each in browser.requests())
    assert page.served or len(browser.requests()) == 1
    assert [page.frame_at(x, 3) for x in (0.1, 0.24, 0.26, 0.9)] == ["[draw]"] * 2 + ["[parse]"] * 2
    assert "page-faults 300 (75.00%)" in browser.text("#tip-values")
    page.assert_agrees_with_command()

    page.click_frame(0.5, 3)
    assert page.frame_at(0.1, 3) == "[parse]"
    assert page.frame_at(0.35, 4) == "[scan]"
    browser.press("Escape")
    assert page.frame_at(0.1, 3) == "[draw]"

    browser.focus("#viewport")
    browser.press(*["ArrowDown"] * 3)
    assert browser.text("#frame-name") == "[parse]"
    browser.press("ArrowLeft", "Enter")
    assert page.frame_at(0.9, 3) == "[draw]"
    browser.click("#reset")
    assert page.frame_at(0.9, 3) == "[parse]"


def test_search_counts_a_recursive_stack_once_and_its_colour_is_in_the_legend(page, scratch):
    browser = page.open(known(scratch))
    plain = page.pixel(0.9, 4), page.pixel(0.2, 3)
    assert "match" not in browser.text("#kinds")
    browser.press("/", *"SCAN")
    assert browser.text("#matched") == "Matched 50.00% of page-faults"
    assert page.pixel(0.9, 4) != plain[0] and page.pixel(0.2, 3) == plain[1]
    assert browser.value("getComputedStyle(document.querySelector('#kinds .match')).backgroundColor") == \
        "rgb({}, {}, {})".format(*page.pixel(0.9, 4))
    assert page.table() == [["[scan]", "scan", "50.00%", "50.00%", "200", "100"]]
    browser.press(*"|dr.w")
    assert browser.text("#matched") == "Matched 75.00% of page-faults"
    browser.press("(")
    assert browser.text("#matched") == "Nothing matches"


def test_it_changes_member_colours_by_ratio_and_sorts_empty_ratios_last(page, scratch):
    browser = page.open(known(scratch))
    browser.focus("#event")
    browser.press("ArrowDown")
    assert [page.frame_at(x, 3) for x in (0.79, 0.81)] == ["[draw]", "[parse]"]
    assert page.table()[0][:3] == ["[draw]", "draw", "80.00%"]
    page.assert_agrees_with_command()

    browser.choose("#colour", "page-faults")
    assert "page-faults per minor-faults, 0.4 overall" in browser.text("#scale")
    (low_red, _, low_blue), (high_red, _, high_blue) = page.pixel(0.5, 3), page.pixel(0.98, 3)
    assert low_blue > low_red and high_red > high_blue

    ratios = [("[scan]", "2"), ("[parse]", "1"), ("[draw]", "0.125")]
    for expected in (ratios, ratios[::-1]):
        browser.click("thead th:last-child button")
        assert [(row[0], row[-1]) for row in page.table()] == [*expected, ("[main]", "\u2013")]


def test_a_ratio_needs_enough_samples_of_members_that_were_counted_alike(page, scratch):
    first = Counted(0, CLOCK, FAULTS).work("often", 20, (MS, 3)).work("seldom", 5, (MS, 3)).seal(scratch, 1)
    browser = page.open(first)
    browser.choose("#colour", "page-faults")
    assert [(row[0], row[-1]) for row in page.table()] == [("often", "3"), ("seldom", "\u2013")]

    Counted(1, CLOCK, ("cs", 1, 3)).work("often", 20, (MS, 1)).seal(scratch, 2)
    browser = page.open(scratch)
    browser.choose("#colour", "page-faults")
    assert "not counted at the same" in browser.text("#scale") and {row[-1] for row in page.table()} == {"\u2013"}


def test_it_turns_the_graph_and_shows_callers_and_callees(page, scratch):
    source = (Recording().hit(0, "main;a;shared;x", (10, 1)).hit(1, "main;b;shared;y", (30, 1))
              .hit(2, "main;b;y", (60, 1)).save(scratch / "s.data"))
    browser = page.open(source)
    browser.choose("#graph", "leaves")
    assert [page.frame_at(x, 1) for x in (0.05, 0.5)] == ["[x]", "[y]"]
    assert "page-faults 90 (90.00%)" in browser.text("#tip-values")

    page.click_frame(0.05, 2)
    browser.click("#callers")
    assert [page.frame_at(0.5, 1), page.frame_at(0.2, 2), page.frame_at(0.3, 2)] == ["[shared]", "[a]", "[b]"]
    assert "page-faults 30 (30.00%)" in browser.text("#tip-values")
    browser.choose("#graph", "callees")
    assert [page.frame_at(0.2, 2), page.frame_at(0.3, 2)] == ["[x]", "[y]"]


def test_a_real_programs_callers_and_lines_are_those_of_report(page, scratch, may_record):
    ctl("record", "-o", scratch / "r", "-e", "cpu-clock:u", "-F", 999, "-g", "--", workload("sorts"), 1)
    browser = page.open(scratch / "r")
    page.assert_agrees_with_command()
    browser.press("/", *'"merge"')
    browser.click("#lines")
    rows = page.command("--by", "function,line")["rows"]
    own = {row["line"]: row["values"]["cpu-clock:u"] for row in rows if row["function"] == "merge"}
    assert len(own) > 1
    assert {row[0]: row[1] for row in page.table("#line-rows")} == {
        line: f"{100 * weight / sum(own.values()):.2f}%" for line, weight in own.items()}

    browser.click("#callers")
    caller = page.command()["rows"][0]
    assert page.frame_at(0.5, 2) == caller["function"] == "merge_sort"
    assert f"({100 * caller['shares']['cpu-clock:u']:.2f}%)" in browser.text("#tip-values")


def test_it_shows_hosts_loss_and_gaps_and_filters_by_host(page, scratch):
    Recording("alpha").hit(0, "a").lose(5, 4).hit(10, "a").save(scratch / "a.data")
    Recording("beta").hit(30, "b").hit(40, "b").save(scratch / "b.data")
    browser = page.open(scratch)
    assert all(text in page.facts() for text in ("alpha, beta", "Lost 50.00%", "Not recorded 50.00%"))
    assert "1 gap" in browser.text("#moment")
    assert "not recorded" in page.moment(0.5)

    browser.choose("#stack", "host")
    assert browser.text("#series").split() == ["alpha", "beta"]
    browser.choose("#filters [name=host]", "beta")
    assert [row[:3] for row in page.table()] == [["[b]", "b", "100.00%"]]
    assert browser.text("h1").endswith(", host beta")
    page.assert_agrees_with_command()


def test_seconds_in_which_the_recorder_stood_still_are_marked_lost(page, scratch, may_record):
    # On another CPU it would find an empty ring, and be sampled again until that was full.
    with subprocess.Popen(["taskset", "-c", "0", workload("sorts"), "60"]) as work:
        words = (CTL, "record", "-o", scratch / "r", "-e", "cpu-clock", "-m", "1", "-F", "4000", "-p", str(work.pid))
        with subprocess.Popen(words, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as recorder:
            # The file is there a while before the sampling begins.
            wait_for(lambda: ctl("report", scratch / "r", status=None).returncode == 0, "samples")
            for pause, what in ((0.1, signal.SIGSTOP), (3, signal.SIGCONT), (0.5, signal.SIGINT)):
                time.sleep(pause)
                recorder.send_signal(what)
        work.kill()
    browser = page.open(scratch / "r")
    assert float(browser.text("#moment").partition("peak ")[2].split()[0]) < 3
    assert all("samples lost" in page.moment(part) for part in (0.4, 0.5, 0.6))


def test_a_drag_over_the_timeline_gives_the_graph_of_that_span(page, scratch):
    browser = page.open(phases(scratch))
    assert browser.text("#series").split() == ["[early]", "[late]", "[steady]"]
    page.drag(0.6, 0.9)
    assert [row[0] for row in page.table()] == ["[late]", "[steady]", "[main]"]
    assert browser.text("#series").split() == ["[late]", "[steady]"]
    page.assert_agrees_with_command()

    page.drag(0.5, 0.6)
    assert page.command()["samples"] < 20
    page.assert_agrees_with_command()
    browser.click("#whole")
    assert page.command()["samples"] == 401


def test_a_few_keys_cross_the_timeline_and_its_labels_keep_their_fractions(page, scratch):
    browser = page.open(known(scratch))
    labels = browser.value("[...document.querySelectorAll('.dygraph-axis-label-x')].map(label => label.innerText)")
    assert len(set(labels)) == len(labels) > 3 and any("." in label for label in labels)

    browser = page.open(phases(scratch))
    browser.focus("#timeline")
    browser.press("End")
    last = browser.text("#moment")
    browser.press("Home", *["ArrowRight"] * 24)
    assert browser.text("#moment") == last
    browser.press(*["ArrowLeft"] * 6, modifiers=chromium.SHIFT)
    browser.press("Enter")
    assert [row[0] for row in page.table()] == ["[late]", "[steady]", "[main]"]


def test_the_whole_view_outlasts_a_reload_and_a_visit_elsewhere(page, scratch):
    browser = page.open(phases(scratch))
    page.drag(0.3, 0.9)
    browser.choose("#event", "minor-faults")
    page.click_frame(0.5, 3)
    browser.press("/", *"la")

    def view():
        return (browser.value("['event', 'search'].map(id => document.getElementById(id).value)"), page.table(),
                page.frame_at(0.01, 3), browser.text("#tip-values"), page.facts())

    before = view()
    assert before[0] == ["minor-faults", "la"] and before[2] == "[late]" and before[3].startswith("minor-faults")
    browser.value("document.body.removeAttribute('aria-busy'), setTimeout(() => location.reload())")
    browser.settle()
    assert view() == before

    browser.call("Page.navigate", url="data:text/html,elsewhere")
    browser.wait_until("location.protocol == 'data:'", "the other page")
    browser.call("Page.navigateToHistoryEntry", entryId=browser.call("Page.getNavigationHistory")["entries"][-2]["id"])
    browser.settle()
    assert view() == before

    browser.value("history.back()")
    wait_for(lambda: page.frame_at(0.01, 3) == "[early]", "Back to undo the zoom")


@only_exported
def test_the_heading_names_the_filter_of_an_export(page, scratch):
    Recording(comm=b"web", pid=1).hit(0, "a").hit(1, "b").save(scratch / "a.data")
    Recording(comm=b"db", pid=2).hit(0, "c").hit(1, "c").save(scratch / "b.data")
    browser = page.open(scratch, "--comm", "web")
    assert browser.text("h1") == f"{scratch.name}, process web"
    assert page.command()["samples"] == 2


@pytest.mark.parametrize("how", ["search", "row"])
def test_a_match_far_down_comes_into_sight(page, scratch, how):
    browser = page.open(deep(scratch), height=700)
    if how == "search":
        browser.press("/", *"f59")
    else:
        browser.click("#function-rows tr:first-child td:last-child")
    assert (browser.text("#frame-name"), browser.text("#matched")) == ("[f59]", "Matched 95.00% of page-faults")
    assert page.in_sight("#cursor")


def test_enter_goes_to_the_next_match_however_narrow(page, scratch):
    source = Recording().hit(0, "a;wanted", (10**6, 1)).hit(1, "b;c;d;wanted", (1, 1)).hit(2, "z", (10**6, 1))
    browser = page.open(source.save(scratch / "s.data"))
    browser.press("/", *"wanted")
    assert browser.text("#match-place") == "1 of 2"
    browser.press("Enter")
    assert browser.text("#match-place") == "2 of 2" and browser.text("#frame-values").startswith("page-faults 1 ")
    assert page.pixel(0.5 + 1 / 1200, 5) == page.pixel(0.2, 3)


def test_search_and_the_table_say_what_lies_within_the_zoom(page, scratch):
    browser = page.open(known(scratch))
    page.click_frame(0.5, 3)
    assert [row[0] for row in page.table()] == ["[scan]", "[parse]", "[main]"]
    assert "through [parse]" in browser.text("#listed")
    browser.press("/", *"draw")
    assert browser.text("#matched") == "None in this view; 25.00% of page-faults in all"

    browser.press("Escape")
    assert browser.text("#matched") == "" and page.frame_at(0.1, 3) == "[parse]"
    browser.press("Escape")
    assert page.frame_at(0.1, 3) == "[draw]" and browser.value("document.activeElement.id") == "viewport"


def test_a_name_can_be_copied_from_the_details_and_from_the_table(page, scratch):
    browser = page.open(known(scratch), height=1200)
    page.click_frame(0.9, 2)
    assert [page.frame_at(0.9, row) for row in (3, 4, 5)] == ["[parse]", "[scan]", "[scan]"]
    for selector, name in (("#frame-name", "[main]"), ("#function-rows th", "[scan]")):
        box = browser.box(selector)
        browser.drag((box["x"] + 1, box["y"] + 10), (box["x"] + 150, box["y"] + 10))
        assert browser.value("getSelection().toString()").strip() == name
    assert browser.text("#matched") == ""


def test_the_selected_frame_stays_in_sight(page, scratch):
    browser = page.open(deep(scratch), height=600)
    browser.focus("#viewport")
    for _ in range(5):
        browser.press(*["ArrowDown"] * 9)
        assert page.in_sight("#cursor")
    assert browser.text("#frame-name") == "[f43]"


def test_a_zoom_that_a_member_has_no_weight_in_is_told_of(page, scratch):
    source = Recording().hit(0, "main;a", (1, 0)).hit(1, "main;b", (1, 1)).save(scratch / "s.data")
    browser = page.open(source)
    page.click_frame(0.2, 3)
    browser.choose("#event", "minor-faults")
    assert browser.text("#graph-notice") == "[a] has no minor-faults here, so this is [main]."
    assert browser.text("#frame-name") == "[main]"
    browser.choose("#event", "page-faults")
    assert not page.visible("#graph-notice") and page.frame_at(0.9, 3) == "[a]"


@pytest.mark.parametrize("comm, shown", [
    (b'</script>"', '</script>"'), (b"<!--<script>", "<!--<script>"), (b"a\nb;\x1b[31m\xff", r"a\x0ab;\x1b[31m\xff"),
    (b"@SCRIPT@", "@SCRIPT@")])
def test_it_keeps_names_as_text(page, scratch, comm, shown):
    markup = "<img src=x onerror=alert(1)>"
    source = Recording(host=markup, comm=comm).hit(0, markup).hit(1, markup).save(scratch / markup)
    browser = page.open(source)
    assert [page.frame_at(0.5, row) for row in (1, 2)] == [shown, f"[{markup}]"]
    assert browser.text("h1") == markup and markup in page.facts() and markup in browser.text("#series")
    assert browser.value("[document.images.length, document.scripts.length]") == [0, 2]


def test_a_label_with_quotes_filters_and_stays_text(page, scratch, may_record):
    value = """it's "<b>7</b>" $(true)"""
    for name, label in (("one", value), ("two", "8")):
        ctl("record", "-o", scratch / name, "--label", f"version={label}", "-e", "page-faults:u", "-c", 1, "-g", "--",
            workload("faults"), "-m", "-n", 300 if name == "one" else 900)
    browser = page.open(scratch)
    browser.choose("#filters [name='label:version']", value)
    assert browser.text("h1").endswith(f"version {value}")
    assert {row[0]: row[4] for row in page.table()}["hot_faults"] == "300"
    page.assert_agrees_with_command()


def test_repeated_values_of_a_label_are_alternatives(page, scratch, may_record):
    for version in (1, 2, 4):
        ctl("record", "-o", scratch / str(version), "--label", f"version={version}", "-e", "page-faults:u", "-c", 1,
            "-g", "--", workload("faults"), "-m", "-n", 100 * version)
    page.open(scratch, view="label=version%3D1&label=version%3D4")
    assert {row[0]: row[4] for row in page.table()}["hot_faults"] == "500"


def test_it_shows_waits_and_wall_time_with_or_without_idle_threads(page, scratch, may_record):
    script = "import select, time; select.epoll().poll(0.5); time.sleep(0.3); sum(range(3000000))"
    ctl("record", "-o", scratch / "r", "--off-cpu", "-g", "--", sys.executable, "-c", script)
    browser = page.open(scratch / "r")
    browser.choose("#stack", "label:wait")
    for event in ("offcpu-time", "wall"):
        browser.choose("#event", event)
        assert {"idle", "sleep"} <= set(browser.text("#series").split())
        page.assert_agrees_with_command(samples=False)
    browser.click("#no-idle")
    assert "idle" not in browser.text("#series") and browser.text("h1").endswith("no idle threads")
    page.assert_agrees_with_command(samples=False)


def test_it_fits_a_narrow_dark_window(page, scratch):
    source = Recording().hit(0, "main;" + "long" * 50).hit(1, "main").save(scratch / "long.data")
    browser = page.open(source, width=340, scheme="dark")
    assert browser.value("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    assert max(page.pixel(0.5, 0)) < 128


def test_it_holds_100000_stacks(page, scratch):
    pick, recording = random.Random(1), Recording()
    for i in range(100_000):
        recording.hit(i / 1000, ";".join([*(f"f{digit}" for digit in f"{i:05}"), f"leaf{pick.randrange(2000)}"]))
    browser = page.open(recording.save(scratch / "many.data"))
    assert "Samples 100,000 " in page.facts()
    assert page.frame_at(0.35, 2) == "[f3]"
    browser.press("/", *"[f7]")
    assert browser.text("#matched") == f"Matched {100 * (1 - 0.9**5):.2f}% of page-faults"


def open_diff(page, scratch, **window):
    before = (Recording().hit(0, "main;gone", (50, 1)).hit(1, "main;same", (40, 1)).hit(2, "main;up", (10, 1))
              .save(scratch / "a.data"))
    after = (Recording().hit(0, "main;new", (300, 1)).hit(1, "main;same", (400, 1)).hit(2, "main;up", (300, 1))
             .save(scratch / "b.data"))
    if page.served:
        return page.open(before, after, view="before.source=1&source=2&diff=1", **window)
    ctl("diff", before, after, "-o", scratch / "diff.html")
    page.browser.open((scratch / "diff.html").as_uri(), **window)
    return page.browser


def test_a_diff_colours_the_change_and_puts_the_worst_first(page, scratch):
    browser = open_diff(page, scratch)
    assert browser.text("h1") == "a.data \u2192 b.data"
    assert [page.frame_at(x, 3) for x in (0.7, 0.1, 0.3)] == ["[same]", "[gone]", "[new]"]
    assert browser.text("#tip-values").startswith("+30.00%")
    gone, new, same = (page.pixel(x, 3) for x in (0.2, 0.38, 0.7))
    assert gone[2] > gone[0] + 50 and new[0] > new[2] + 50 and max(same) - min(same) < 20
    assert [(row[0], row[2]) for row in page.table()] == [
        ("[new]", "+30.00%"), ("[up]", "+20.00%"), ("[main]", "+0.00%"), ("[same]", "+0.00%"),
        ("[gone]", "\u221250.00%")]
    assert [round(row["change"], 2) for row in page.command("--by", "binary")["rows"]
            if row["binary"].endswith(("new", "gone"))] in ([0.3, -0.5], [-0.5, 0.3])

    browser.click("#function-rows tr:first-child td:last-child")
    assert page.pixel(0.38, 3) == new and page.pixel(0.38, 3, down=1) != new


def test_unnamed_functions_have_rows_until_two_builds_are_compared(page, scratch):
    libraries = [Library(scratch / "releases" / str(build), padding=24 * build) for build in range(2)]
    before, after = (sample_minutes(scratch / f"s{n}", each, [n]) for n, each in enumerate(libraries))
    page.open(before)
    assert libraries[0].unnamed("parse") in {row[0] for row in page.table()}
    page.assert_agrees_with_command()
    if page.served:
        page.open(before, after, view="before.source=1&source=2&diff=1")
    else:
        ctl("diff", before, after, "-o", scratch / "diff.html")
        page.browser.open((scratch / "diff.html").as_uri())
    assert {row[0]: row[2] for row in page.table()} == {"main": "+0.00%", "libx.so+0x*": "+0.00%"}


def test_a_diff_in_a_narrow_window_shows_name_and_change(page, scratch):
    browser = open_diff(page, scratch, width=400)
    assert page.table()[0] == ["[new]", "+30.00%"]
    assert browser.box("#function-rows td:nth-child(3)")["right"] <= 400
    assert browser.box("#ramp")["height"] < ROW + 4


def test_any_two_selections_can_be_compared(page, scratch):
    browser = page.open(phases(scratch))
    page.drag(0.1, 0.4)
    browser.click("#compare")
    assert page.visible("#compare-hint")
    browser.click("#whole")
    page.drag(0.6, 0.9)
    changes = {row["binary"].rpartition("/")[2]: row["change"] for row in page.command("--by", "binary")["rows"]}
    assert changes["late"] > 0.7
    assert {row[1]: row[2] for row in page.table() if row[1] in changes} == {
        name: f"{100 * change:+.2f}%".replace("-", "\u2212") for name, change in changes.items()}
    browser.click("#compare")
    page.assert_agrees_with_command()


def test_an_aged_day_is_not_compared_with_itself(page, scratch):
    folder = aged_days(scratch / "web")
    view = "diff=1&before.since=2026-03-02T01:00:00Z&before.until=2026-03-02T05:00:00Z&" \
           "since={0}T13:00:00Z&until={0}T17:00:00Z"
    assert "cannot be told apart" in page.open(folder, view=view.format("2026-03-02")).text("#message-text")
    page.open(folder, view=view.format("2026-03-03"))
    assert {row[0] for row in page.table()} == {"half0", "half1", "half2", "half3"}


def test_a_change_is_marked_and_leads_to_its_span(page, scratch, may_record):
    ctl("record", "-o", scratch / "r", "-e", "cpu-clock:u", "-F", 4000, "-g", "--", workload("phases"), 400)
    browser = page.open(scratch / "r")
    assert "_phase" in browser.text("#changes") and page.visible("#bands .change")
    name = browser.text("#changes button")
    browser.click("#changes button")
    assert browser.value("document.getElementById('search').value") == f'"{name}"'
    assert page.command()["samples"] < 4000


def test_a_question_with_no_answer_gets_a_message(page, scratch):
    browser = page.open(known(scratch), view="comm=nobody")
    assert "filter" in browser.text("#message") and not page.visible("#flame")
    browser.choose("#filters [name=comm]", "")
    assert not page.visible("#message") and page.frame_at(0.1, 3) == "[draw]"


def test_a_damaged_file_gets_a_message(page, scratch):
    known(scratch)
    (scratch / "phases.data").write_bytes(phases(scratch).read_bytes()[:9000])
    browser = page.open(scratch)
    assert "phases.data" in browser.text("#notes")


@only_served
def test_a_server_that_has_gone_gets_a_message(page, scratch):
    browser = page.open(phases(scratch))
    page.server.end()
    page.drag(0.1, 0.4)
    assert "The server does not answer" in browser.text("#message")


@only_served
def test_it_follows_a_running_session(page, daemon, faults):
    work = faults("-n", 500, "-l")
    daemon.ctl("start", "--name", "web", "-e", "page-faults:u", "-c", 1, "-p", work.pid)
    browser = page.open("--socket", daemon.socket, view="since=-5m&follow=1")
    assert browser.text("h1") == "web"
    work.go()
    wait_for(lambda: ["hot_faults", "500"] in (row[::4] for row in page.table()), "the new samples", 30)


@only_served
@pytest.mark.parametrize("button, name", [("#download-pprof", "profile.pb.gz"), ("#download-perf", "perf.data")])
def test_a_download_is_the_export_of_the_selection(page, scratch, button, name):
    source = phases(scratch)
    browser = page.open(source, view="since=2026-03-01T14:00:10Z&until=2026-03-01T14:00:20Z")
    (scratch / "down").mkdir()
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(scratch / "down"))
    browser.click(button)
    wait_for((scratch / "down" / name).exists, "the download", 30)
    ctl("export", source, "--since", "2026-03-01T14:00:10Z", "--until", "2026-03-01T14:00:20Z", "-o", scratch / name)
    assert (scratch / "down" / name).read_bytes() == (scratch / name).read_bytes()


def test_firefox_draws_it(scratch):
    """Firefox takes its picture at the load event, by when only an exported page has its data."""
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if not firefox:
        pytest.skip("needs firefox")
    image = pytest.importorskip("PIL.Image")
    ctl("export", known(scratch), "-o", scratch / "page.html")
    (scratch / "profile").mkdir()
    run(firefox, "--headless", "--offline", "--profile", scratch / "profile", "--window-size", "1000,900",
        "--screenshot", scratch / "page.png", (scratch / "page.html").as_uri(), env={"HOME": str(scratch)}, timeout=200)
    pixels = {colour: count for count, colour in image.open(scratch / "page.png").convert("RGB").getcolors(1 << 20)}
    process, unknown, series = (pixels.get(tuple(bytes.fromhex(each)), 0) for each in ("c5ccd6", "dcd8d0", "f2a25f"))
    # Two rows are the process's, and the frames below fill three.
    assert process > 20_000 and unknown == pytest.approx(1.5 * process, rel=0.1) and series > 20


def test_metrics_and_the_bound_are_those_of_report(page, scratch):
    browser = page.open(four_kinds().save(scratch / "kinds.data"))
    titles = browser.text("#function-titles").split("\t")
    shown = {row[0]: dict(zip(titles, row)) for row in page.table()}

    for row in page.command()["rows"]:
        assert shown[row["function"]]["bound"] == (row["bound"] or "\u2013")
        for name, value in row["metrics"].items():
            assert shown[row["function"]][f"{name}(%)"] == ("\u2013" if value is None else f"{value:.3g}")
    assert shown["chase"]["bound"] == "back end" and "retiring(%) 38" in browser.text("#frame-values")


def test_held_memory_is_a_level_and_a_kill_is_marked(page):
    browser = page.open(night(page.scratch / "s"), view="event=memory-held")
    assert [row for row in page.table() if row[0] == "leak"][0][-1] == "20 MiB"
    assert "peak 120 MiB held" in browser.text("#moment") and "touched it first" in browser.text("#notes")
    assert browser.value("document.querySelectorAll('#bands .kill').length") == 1
    assert "worker was killed for want of memory, 2026-03-01 15:10:45" in browser.text("#changes")
    browser.click("#changes button")
    assert {row[0]: row[-1] for row in page.table()}["leak"] == ("71 MiB" if page.served else "70 MiB")
