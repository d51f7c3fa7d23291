"""A warehouse that any format version wrote stays readable and loadable, for good.

format-N.tar.gz holds the folder `dw` as `load_first_days` left it, and from format 2 on as
`load_narrow_rows` did too. Never write one anew: a change that fails this test needs a new format
version, and code that reads the old ones."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from scenarios import JOB_TABLES, Scenario

NEWEST = 2
TABLES = [*JOB_TABLES, "event"]

EVENTS = """\
{"code":"a","at":"2024-03-01 08:00:00","price":1.50,"ok":true,"tags":["x"]}
{"code":"a","at":"2024-03-01 12:00:00","price":1.50,"ok":true,"tags":["x"]}
{"code":"a key of more than sixteen bytes","at":"2024-03-01 09:00:00","ok":false,"tags":[]}
{"code":"gone","at":"2024-03-01 09:00:00","price":3.00}
"""
LATE_EVENTS = """\
{"code":"a","at":"2024-03-01 10:00:00","price":2.25,"ok":true,"tags":["y"]}
{"code":"a key of more than sixteen bytes","at":"2024-03-02 09:00:00","ok":false,"tags":[]}
{"code":"gone","at":"2024-03-02 09:00:00","price":4.00}
"""


def load_first_days(rabbet):
    scenario = Scenario.prepare(rabbet, "job")
    options = ["--format=jsonl", "--key=code", "--event-time=at", "--retain=36500d"]
    rabbet("merge", "dw/event", "-", *options, stdin=EVENTS)
    rabbet("erase", "dw/event", "--keys=-", "--format=csv", stdin="code\ngone\n")
    return scenario


def history(rabbet, command):
    """The tables as they are, after a further day, and after that day once more."""
    states = []
    for _ in range(3):
        rabbet("check", "dw")
        states.append([rabbet("export", f"dw/{table}").out for table in TABLES])
        rabbet(*command)
        rabbet("merge", "dw/event", "-", "--format=jsonl", stdin=LATE_EVENTS)
    return states


def load_narrow_rows(rabbet, day):
    """Enough rows for their numbers to be stored narrow."""
    rows = "".join(f"{n},{(n + day) % 3},2024-01-{n % 28 + 1:02}\n" for n in range(2100))
    options = ["--format=csv", "--key=n", "--types=v=int32", "--retain=36500d"]
    rabbet("merge", "dw/many", "-", *options, f"--date=2024-02-{day:02}", stdin="n,v,d\n" + rows)


def unpack(rabbet, version):
    shutil.rmtree(rabbet.folder / "dw")
    stored = Path(__file__).with_name(f"format-{version}.tar.gz")
    subprocess.run(["tar", "-xf", stored], cwd=rabbet.folder, check=True)


def format_version(rabbet):
    with closing(sqlite3.connect(rabbet.folder / "dw/catalog.sqlite")) as catalog:
        return catalog.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_stored_warehouse(rabbet, version):
    scenario = load_first_days(rabbet)
    expected = history(rabbet, scenario.command)
    assert expected[0] != expected[1] == expected[2]

    unpack(rabbet, version)
    rabbet("check", "dw")
    assert format_version(rabbet) == version
    assert history(rabbet, scenario.command) == expected
    assert format_version(rabbet) == NEWEST


def test_stored_narrow_rows(rabbet):
    for day in (1, 2, 3):
        load_narrow_rows(rabbet, day)
    expected = rabbet("export", "dw/many").out
    unpack(rabbet, 2)
    load_narrow_rows(rabbet, 3)
    assert rabbet("export", "dw/many").out == expected
