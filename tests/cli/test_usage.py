"""Arguments, help and exit statuses."""

import json
import os
import re
import shlex
import subprocess

import pytest

from support import FAILED, REFUSED, ROOT, USAGE

COMMANDS = [
    "join",
    "dedup",
    "diff",
    "lookup",
    "convert",
    "merge",
    "adopt",
    "export",
    "show",
    "log",
    "check",
    "rollback",
    "erase",
    "compact",
    "alter",
    "run",
    "load",
    "sample",
]


def options_of(rabbet, command):
    return re.findall(r"^  (?:-o, )?(--[a-z-]+)", rabbet(command, "--help").out, re.MULTILINE)


def test_version(rabbet):
    assert re.fullmatch(r"rabbet \d+\.\d+\.\d+\n", rabbet("--version").out)


def test_the_overview_lists_every_command(rabbet):
    overview = rabbet("--help").out
    assert re.findall(r"^  (\w+)  ", overview, re.MULTILINE) == COMMANDS
    assert rabbet(status=USAGE).out == overview


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_parse(rabbet, command):
    text = rabbet(command, "--help").out
    assert text == rabbet("help", command).out == rabbet(command, "x", "-h").out
    examples = text.split("Examples:\n")[1].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(example.split(" > ")[0])[1:]
        assert words[0] == command
        assert rabbet(*words, "--help").out == text


def test_the_man_page_and_the_manual_have_every_option(rabbet):
    page = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou"],
        input=rabbet("help", "--man").stdout,
        capture_output=True,
        check=True,
    )
    assert page.stderr == b""
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    options = {option for command in COMMANDS for option in options_of(rabbet, command)}
    assert {option for option in options if option not in page.stdout.decode()} == set()
    assert {option for option in options if option not in manual} == set()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rabbet co", ["convert", "compact"]),
        ("rabbet merge dw/t --over", ["--overwrite", "--overwrite-current"]),
        ("rabbet join a b --how s", ["semi"]),
        ("rabbet load zi", ["zip-merge"]),
        ("rabbet join fi", []),
    ],
)
def test_bash_completion(rabbet, line, offered):
    script = rabbet("help", "--bash").out + (
        'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _rabbet rabbet "${@: -1}" "${@: -2:1}"\n'
        'echo "${COMPREPLY[@]}"'
    )
    done = subprocess.run(
        ["bash", "-c", script, "-", *line.split()], capture_output=True, check=True
    )
    assert done.stdout.decode().split() == offered


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mrege", "did you mean merge?"),
        ("frobnicate", "--help lists them"),
        ("--json join", "the command comes first"),
        ("dedup a.csv --keys id", "did you mean --key?"),
        ("dedup a.csv --orderby id", "did you mean --order-by?"),
        ("dedup a.csv -key id", "did you mean --key?"),
        ("export dw/t --format csv", "did you mean --to-format?"),
        ("dedup a.csv --key", "--key needs a value"),
        ("dedup a.csv --key --json", "--key needs a value"),
        ("dedup a.csv", "--key is missing"),
        ("join a.csv --on id", "usage: rabbet join LEFT RIGHT"),
        ("join a.csv a.csv", "--on is missing"),
        ("join - - --on id", "only one input"),
        ("join a.csv a.csv --on id --how cross", "full, left, right"),
        ("join a.csv a.csv --on id --how left --how right", "--how is given twice"),
        ("join a.csv a.csv --on id --nulls-equal=maybe", "true or false"),
        ("lookup a.csv a.csv --on id", "--take is missing"),
        ("lookup a.csv a.csv --on id --take v --max-missing few", "--max-missing"),
        ("lookup a.csv a.csv --on id --take v --inclusive-end", "only with --at"),
        ("lookup a.csv a.csv --on id --take v --at id --names from=a", "valid_from=COLUMN"),
        ("convert a.csv --threads 0", "--threads takes"),
        ("convert a.csv --threads 99999", "--threads takes"),
        ("convert a.csv --memory lots", "--memory takes"),
        ("convert a.csv --memory -1GB", "--memory takes"),
        ("convert a.csv --memory 99999999999TB", "--memory takes"),
        ("convert a.csv --types id", "no type for id"),
        ("convert a.csv --partition-by id", "name it with -o"),
        ("convert a.csv -o ''", "empty"),
        ("convert ''", "empty"),
        ("show dw -o out.csv", "only with --key"),
        ("load nothing --print", "no built-in load"),
    ],
)
def test_wrong_usage(rabbet, line, message):
    rabbet.write("a.csv", "id,v\n1,x\n")
    result = rabbet(*shlex.split(line), status=USAGE)
    assert message in result.err
    assert result.out == ""


def test_spellings_of_options(rabbet):
    rabbet.write("-a.csv", "a,b,v\n1,1,x\n1,2,y\n1,1,z\n")
    expected = "a,b,v\n1,2,y\n1,1,z\n"
    assert rabbet("dedup", "--key=a,b", "--", "-a.csv").out == expected
    assert rabbet("dedup", "--key", "a", "./-a.csv", "--key", "b").out == expected


@pytest.mark.parametrize(
    ("size", "limit"),
    [("4GB", 4 * 10**9), ("1.5 gib", 3 << 29), ("512M", 512 << 20), ("8000000", 8 * 10**6)],
)
def test_memory_sizes(rabbet, size, limit):
    rabbet.write("a.csv", "id\n1\n")
    report = rabbet.json("convert", "a.csv", "-o", "b.csv", "--memory", size, "--profile")
    assert report["memory_limit_bytes"] == limit


def test_default_threads_follow_the_affinity(rabbet):
    rabbet.write("a.csv", "id\n1\n")
    one_cpu = {min(os.sched_getaffinity(0))}
    arguments = ["convert", "a.csv", "-o", "b.csv", "--profile", "--json"]
    process = rabbet.start(*arguments, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert json.loads(process.communicate()[0])["threads"] == 1


def test_idle_threads_spin_briefly_unless_told_otherwise(rabbet, monkeypatch):
    for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT"):
        monkeypatch.delenv(name, raising=False)

    def settings(**env):
        return rabbet("--version", env={"OMP_DISPLAY_ENV": "verbose"} | env).err

    if "GOMP_SPINCOUNT" not in settings():
        pytest.skip("not built with libgomp")
    assert "GOMP_SPINCOUNT = '3000'" in settings()
    assert "GOMP_SPINCOUNT = '0'" in settings(OMP_WAIT_POLICY="passive")


def test_reports_stay_out_of_the_rows(rabbet):
    rabbet.write("a.csv", "id\n1\n1\n")
    assert rabbet("dedup", "a.csv", "--key=id").err == ""
    assert rabbet("dedup", "a.csv", "--key=id", "-o", "b.csv").out == ""
    result = rabbet("dedup", "a.csv", "--key=id", "--json", "--profile")
    assert result.out == "id\n1\n"
    report = json.loads(result.err)
    assert report["rows"] == 1
    assert 0 < sum(phase["seconds"] for phase in report["phases"]) <= report["seconds"]
    assert "serial_seconds" in rabbet("dedup", "a.csv", "--key=id", "--profile").err


def test_a_failure_has_a_json_report_too(rabbet):
    rabbet.write("a.csv", "id,v\n1,x\n,y\n")
    report = rabbet.json("dedup", "a.csv", "--key=id", "-o", "b.csv", status=REFUSED)
    assert report["status"] == "refused"
    assert "a.csv, line 3" in report["error"]


def test_a_missing_file_is_named(rabbet):
    assert "gone.csv" in rabbet("convert", "gone.csv", status=(FAILED, REFUSED)).err


def test_a_load_reports_to_people(rabbet):
    rabbet.write("a.csv", "id,v\n1,x\n2,y\n")
    report = rabbet("merge", "dw/t", "a.csv", "--key=id", "--date=2024-01-01").out
    assert re.search(r"^inserted +2$", report, re.MULTILINE)
    assert re.search(r"^  t +", rabbet("show", "dw").out, re.MULTILINE)
    log = rabbet("log", "dw").out.split()
    assert {"merge", "inserted"} <= set(log)
    assert not {"stale", "seconds"} & set(log)
    assert rabbet.json("show", "dw/t", "--key", "2")["data"][0]["v"] == "y"


def test_no_library_is_taken_from_the_working_folder(rabbet):
    for name in ["libc.so.6", "libm.so.6", "libstdc++.so.6", "librabbet_columnar.so"]:
        rabbet.write(name, "not a library")
    rabbet.write("a.csv", "id\n1\n")
    rabbet("convert", "a.csv", "-o", "a.parquet")
    assert rabbet("convert", "a.parquet").out == "id\n1\n"
