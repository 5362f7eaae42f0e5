"""An hour of 1,000 hosts in one ClickHouse: the time of questions, the bytes on the wire, and what is stored.

A few hosts draw their minutes from a recording of PostgreSQL, and send them through the uploader, ten at a time
as under the daemon. The server then copies their rows under other hosts' names.
"""

import json
import subprocess
import time

import fleets
import shipped
from case_history import END, ask, record
from harness import BUILD, sealed_files
from recorders import row, scratch, size_of

CPUS, SENDERS = 16, 5
# The hour's own summary goes with the minute after it.
BATCHES = (10, 10, 10, 10, 10, 10, 1)
# One range is an hour of the clock. The other takes sixty minutes of each host.
ON_THE_HOUR = ("--since", f"@{END}", "--until", f"@{END + 3600}")
OFF_THE_HOUR = ("--since", f"@{END + 60}", "--until", f"@{END + 3660}")


def send(directory, recording, url, number, cpus):
    """Gives the samples of each batch, and the bytes that all took."""
    state, samples = directory / f"state{number}", []
    (state / "s" / ".history").mkdir(parents=True)
    words = [str(word) for word in (BUILD / "tests/bench/busy_host", recording, state / "s", cpus, END, number)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
        with fleets.uploader(directory, state, url, f"host{number}") as await_minutes:
            for minutes in BATCHES:
                print(minutes, file=host.stdin, flush=True)
                samples.append(int(host.stdout.readline()))
                report = await_minutes(sum(BATCHES[:len(samples)]))
    return samples, report["sent_bytes"]


def copy_senders(server, copies):
    """Each copy has a name and ids of its own. The names keep equal rows apart, which would compress to nothing."""
    senders = "WHERE length(host) = 5"
    for copy in copies:
        host, host_id = f"concat('copy{copy}-', host)", f"if(host_id = 0, 0, cityHash64(host_id, {copy}))"
        new = {"host": host, "host_id": host_id, "origin": f"cityHash64(origin, {copy})",
               **{name: f"bitXor({name}, {copy})" for name in ("part", "id")}}
        server.sql(f"INSERT INTO fleet.texts (id, text) SELECT DISTINCT {host_id}, concat('h', {host}, '\\0') "
                   f"FROM fleet.sums {senders} AND kind = 'total'")
        for table in ("sums", "parts"):
            columns = [line.split()[0] for line in server.sql(f"DESCRIBE fleet.{table}").splitlines()]
            server.sql(f"INSERT INTO fleet.{table} ({', '.join(columns)}) "
                       f"SELECT {', '.join(new.get(name, name) for name in columns)} FROM fleet.{table} {senders}")
    while server.sql("SELECT count() FROM system.merges") != "0":
        time.sleep(2)


def questions(output, url, hosts, hour_samples):
    taken = {}
    for question, words in {
        "report, on the hour": ("report", "--json", *ON_THE_HOUR),
        "report, off the hour": ("report", "--json", *OFF_THE_HOUR),
        "report --by host": ("report", "--json", "--by", "host", *OFF_THE_HOUR),
        "report --children": ("report", "--json", "--children", *OFF_THE_HOUR),
        "timeline by the minute": ("timeline", "--json", "--step", "1m", *OFF_THE_HOUR),
        "flame graph, on the hour": ("export", "-f", "folded", *ON_THE_HOUR),
        "flame graph, off the hour": ("export", "-f", "folded", *OFF_THE_HOUR),
    }.items():
        taken[question] = ask(output, *words, url)
        if question == "report, on the hour":
            answer = json.loads(output.read_text())
            assert (len(answer["hosts"]), answer["samples"]) == (hosts, hour_samples * hosts // SENDERS)
    return taken


def wire(cpus, sent, sample_bytes):
    return row(f"fleet, a host of {cpus} busy CPUs", "on the wire", "KiB a minute",
               [size / sum(BATCHES) / 1024 for _, size in sent], "its raw files",
               [sum(samples) * sample_bytes / sum(BATCHES) / 1024 for samples, _ in sent],
               1 / 50 if cpus == CPUS else None)


def stored(server):
    """Before any copies are made."""
    totals = server.sql("SELECT sum(rows), sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'fleet' "
                        "AND table IN ('sums', 'parts')")
    count, size = (int(number) / SENDERS / sum(BATCHES) for number in totals.split())
    return [row("fleet, a host's minute", "stored", "rows", [count]),
            row("fleet, a host's minute", "stored", "KiB", [size / 1024])]


def measure_fleet(directory, server, recording, sample_bytes):
    url, output = fleets.init([server], "fleet"), directory / "output"
    sent = [send(directory, recording, url, number, CPUS) for number in range(SENDERS)]
    rows = [*stored(server), wire(CPUS, sent, sample_bytes)]
    for cpus in (4, 64):
        rows.append(wire(cpus, [send(directory, recording, fleets.init([server], "other"), cpus * 10, cpus)],
                         sample_bytes))
    hour_samples = sum(sum(samples[:-1]) for samples, _ in sent)
    copy_senders(server, range(1, 100 // SENDERS))
    tenth = questions(output, url, 100, hour_samples)
    copy_senders(server, range(100 // SENDERS, 1000 // SENDERS))
    whole = questions(output, url, 1000, hour_samples)
    for question, (seconds, _) in whole.items():
        rows.append(row("fleet, 1,000 hosts", question, "s", seconds, "100 hosts", tenth[question][0]))
        if question.startswith("report"):
            rows.append(row("fleet, 1,000 hosts", question, "s", seconds, "limit", [5], 1))
    return rows + [
        row("fleet, 1,000 hosts", "the most that the client holds", "MiB",
            max((mib for _, mib in whole.values()), key=max), "limit", [256], 1),
    ]


def run():
    with scratch() as directory:
        recording, samples = record(directory, shipped.postgres)
        (server,) = fleets.shards(directory, 1)
        try:
            return measure_fleet(directory, server.start(), recording, size_of(sealed_files(recording)) / samples)
        finally:
            server.close()
