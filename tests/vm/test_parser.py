"""The parser's sandbox, whose system calls and registers differ with the architecture."""

from lab import Guest, scenario

GUESTS = (Guest("linux-6.1", kernel="6.1"), Guest("arm64", arch="arm64", cpus=1))


@scenario("parser", *GUESTS)
def test_root_gets_names_from_a_parser_without_rights(out):
    status = dict(line.split(":\t", 1) for line in out.text("status").splitlines() if ":\t" in line)
    assert (int(status["CapPrm"], 16), status["Seccomp"], status["NoNewPrivs"]) == (0, "2", "1")
    assert [row["samples"] for row in out.json("hot")["rows"] if row["function"] == "hot_faults"] == [500]
    assert "app;hot_faults 500\n" in out.text("stacks.folded")
    in_kernel = {row["function"] for row in out.json("kernel")["rows"] if row["binary"] == "[kernel.kallsyms]"}
    assert in_kernel - {"[unknown]"}
