"""Pods that come and go, in made-up files: what summaries keep of them, and what `changes` makes of their images."""

import collections
import json
import random

import pytest

from harness import ctl
from histories import NamedFile, delete_files, session, summarize
from made_up import Named
from sessions import between, report

HOUR = 3600
FIELDS = ("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "READ", "CALLCHAIN", "CGROUP")


def summarized_pods(folder, pods):
    """One sample for each (namespace, workload, comm), in a pod of its own. Gives what summaries alone count."""
    folder.mkdir()
    file = NamedFile(0, fields=FIELDS)
    file.labels = {"version": "7"}
    for n, (namespace, workload, comm) in enumerate(pods):
        file.in_pod(8 + n, namespace, workload).named(comm).hit(50 * n / len(pods), "f")
    file.seal(folder, 1)
    session(folder, [HOUR], first=2, each=1)
    summarize(folder)
    delete_files(folder)
    rows = report(folder, *between(0, HOUR - 60), "--label", "version=7", "--by", "label:namespace,workload", "-n", 0)
    return {(row["label:namespace"], row["label:workload"]): row["samples"] for row in rows["rows"]}


def test_neither_pods_nor_their_threads_crowd_out_workloads(scratch):
    pods = [(f"team{n % 30}", f"job{n % 900}", f"thread{n // 900}") for n in range(9000)]
    assert summarized_pods(scratch / "web", pods) == collections.Counter(pod[:2] for pod in pods)


@pytest.mark.parametrize("namespaces", [1, 6000])
def test_a_flood_of_workloads_costs_only_the_lightest(scratch, namespaces):
    pods = [(f"ci{n % namespaces}", f"build{n}", "cc") for n in range(6000)] + [("shop", "cron", "sh")] * 500
    random.Random(1).shuffle(pods)
    counts = summarized_pods(scratch / "web", pods)
    assert (counts["shop", "cron"], sum(counts.values())) == (500, 6500)
    assert ("ci0" if namespaces == 1 else "[other]", "[other]") in counts


def test_a_new_image_is_a_deploy_and_a_new_pod_is_none(scratch):
    """web gets slower with its image at minute 30. db gets a new one just after, and cron a new pod each minute."""
    file, chance = Named(fields=FIELDS), random.Random(1)
    for minute in range(60):
        slow = minute >= 30
        file.in_pod(10 + slow, "shop", "web", f"web:{1 + slow}")
        for i in range(100):
            file.hit(60 * minute + i / 10, chance.choice(["main;parse", "main;reply", *["main;zip"] * 2 * slow]))
        file.in_pod(20 + (minute > 30), "shop", "db", f"db:{1 + (minute > 30)}").hit(60 * minute + 20, "main;reply")
        file.in_pod(100 + minute, "shop", "cron").hit(60 * minute + 30, "main;reply")
        file.in_pod(30, "test", "web", "web:3").hit(60 * minute + 40, "main;reply")
    path = file.save(scratch / "a.data")
    result = json.loads(ctl("changes", "--json", path).stdout)
    assert [(each["label"], each["container"], each["from"], each["to"]) for each in result["deploys"]] == [
        ("image", "shop/web/app", "web:1", "web:2"), ("image", "shop/db/app", "db:1", "db:2")]
    assert (result["changes"][0]["function"], result["changes"][0]["deploy"]) == ("zip", result["deploys"][0])
    assert "after shop/web/app image web:1 -> web:2" in ctl("changes", path).stdout


@pytest.mark.parametrize("cgroup", ["/db.service", "/docker/" + "a" * 64], ids=["service", "docker"])
def test_a_workload_that_was_given_is_still_a_deploy(scratch, cgroup):
    for hour, workload in enumerate(("reads", "writes")):
        file = Named(labels={"workload": workload}, fields=FIELDS).in_cgroup(cgroup)
        for minute in range(10):
            file.hit(600 * hour + 60 * minute, "main;a")
        file.save(scratch / f"{hour}.data")
    (deploy,) = json.loads(ctl("changes", "--json", scratch).stdout)["deploys"]
    assert (deploy["label"], deploy["from"], deploy["to"]) == ("workload", "reads", "writes")
