"""Damage to a stored file is an error that names it: never a wrong row, never a crash."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from scenarios import DAYS, Scenario, contents
from support import FAILED

CATALOG = "catalog.sqlite"
READS = [
    ["export", "dw/customer"],
    ["export", "dw/product"],
    ["export", "dw/sale"],
    ["show", "dw/customer", "--key=40"],
    ["show", "dw"],
    ["log", "dw"],
]


def flip(data, chance):
    at = chance.randrange(len(data))
    while data[max(at - 4, 0) : at + 4].count(0) == 8:  # most of a catalog is unused
        at = chance.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


def overwrite_sector(data, chance):
    at = chance.randrange(0, len(data), 512)
    size = min(512, len(data) - at)
    return data[:at] + chance.choice([bytes(size), chance.randbytes(size)]) + data[at + size :]


def cut_short(data, chance):
    return data[: chance.randrange(len(data))]


HARMS = [flip, overwrite_sector, cut_short, lambda *_: b"", lambda *_: None]


class Victim:
    """A warehouse after two days of a job, and what it gives while it is sound."""

    def __init__(self, rabbet):
        self.rabbet = rabbet
        self.scenario = Scenario.prepare(rabbet, "job")
        self.outputs = [rabbet(*command).stdout for command in READS]
        self.segments = sorted(self.scenario.warehouse.glob("*/*.arrow"))

    def harm(self, path, how, chance):
        self.scenario.reset()
        sound = path.read_bytes()
        harmed = how(sound, chance)
        if harmed is None:
            path.unlink()
        else:
            path.write_bytes(harmed)
        return harmed != sound

    def fails(self, path, command, expected=None):
        result = self.rabbet(*command, status=(0, FAILED))
        if result.status == FAILED:
            assert path.name in result.err, command
        elif expected is not None:
            assert result.stdout == expected, command
        return result.status == FAILED

    def verify(self, path):
        """Whether `check` notices the damage. It must, if any other command does."""
        noticed = self.fails(path, ["check", "dw"])
        for command, expected in zip(READS, self.outputs, strict=True):
            assert not self.fails(path, command, expected) or noticed, command
        if self.fails(path, self.scenario.command):
            assert noticed or path.name == CATALOG  # SQLite has bytes that only a writer reads
            return noticed
        for command, expected in zip(READS, self.scenario.new, strict=False):
            self.fails(path, command, expected)
        return noticed


@pytest.mark.parametrize("rounds", [1, pytest.param(12, marks=pytest.mark.long)])
def test_damage_to_a_segment(rabbet, rounds):
    victim = Victim(rabbet)
    chance = random.Random(1)
    for turn, path in enumerate(victim.segments * rounds):
        for how in (flip, HARMS[1 + (turn + turn // len(victim.segments)) % 4]):
            if victim.harm(path, how, chance):
                assert victim.verify(path), f"check passes over {path.name}, turn {turn}"
    print(f"{len(victim.segments) * rounds * 2} harms")


@pytest.mark.parametrize("rounds", [1, pytest.param(8, marks=pytest.mark.long)])
def test_damage_to_the_few_records_that_a_small_load_reads(rabbet, rounds):
    """Such a load checks no whole blocks, so the damage is spread over all of them."""
    scenario = Scenario.prepare(rabbet, "merge", rows=70_000)
    rabbet.write("few.csv", "id,name,city\n50,a,b\n30000,c,d\n69000,e,f\n99999,g,h\n")
    load = ["merge", "dw/customer", "few.csv", "--date", DAYS[2]]
    rabbet(*load)
    expected = scenario.state()
    scenario.reset()
    chance = random.Random(1)
    large = [p for p in sorted(scenario.warehouse.glob("*/*.arrow")) if p.stat().st_size > 50_000]
    refused = 0
    for path in large * rounds:
        scenario.reset()
        sound = path.read_bytes()
        data = bytearray(sound)
        body = slice(1000 + chance.randrange(50), len(data) - 5000, chance.choice([7, 29, 101]))
        data[body] = chance.randbytes(len(data[body]))
        path.write_bytes(data)
        result = rabbet(*load, status=(0, FAILED))
        if result.status == FAILED:
            assert path.name in result.err
            refused += 1
        else:
            path.write_bytes(sound)
            assert scenario.state() == expected, path.name
    assert refused
    print(f"{len(large) * rounds} harms, {refused} noticed")


@pytest.mark.parametrize("flips", [15, pytest.param(400, marks=pytest.mark.long)])
def test_damage_to_the_catalog(rabbet, flips):
    victim = Victim(rabbet)
    path = victim.scenario.warehouse / CATALOG
    chance = random.Random(1)
    noticed = 0
    for how in HARMS + [flip] * flips + [overwrite_sector, cut_short] * (flips // 8):
        victim.harm(path, how, chance)
        noticed += victim.verify(path)
    assert noticed > flips / 2
    print(f"{noticed} noticed")


def edit_catalog(scenario, sql):
    with closing(sqlite3.connect(scenario.warehouse / CATALOG)) as catalog:
        catalog.executescript(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM tables WHERE name = 'product'",
        "DELETE FROM states WHERE name = 'customer'",
        "UPDATE tables SET number = (SELECT min(number) FROM states WHERE name = tables.name)",
        "DELETE FROM commits WHERE id = 1",
        "DELETE FROM commits WHERE id = 2",
        "PRAGMA application_id = 7",
    ],
)
def test_a_catalog_that_sqlite_finds_sound(rabbet, sql):
    victim = Victim(rabbet)
    edit_catalog(victim.scenario, sql)
    assert victim.verify(victim.scenario.warehouse / CATALOG)


def test_a_lost_catalog_does_not_make_leftovers_of_the_files(rabbet):
    scenario = Scenario.prepare(rabbet, "job")
    (scenario.warehouse / CATALOG).unlink()
    before = contents(scenario.warehouse)
    assert "lacks the table" in rabbet(*scenario.command, status=FAILED).err
    assert contents(scenario.warehouse) == before


def test_a_newer_format_is_refused(rabbet):
    scenario = Scenario.prepare(rabbet, "job")
    edit_catalog(scenario, "PRAGMA user_version = 3")
    before = contents(scenario.warehouse)
    new_table = ["merge", "dw/other", "keys.csv", "--key=id", "--date", DAYS[0]]
    for command in [*READS, ["check", "dw"], ["compact", "dw"], scenario.command, new_table]:
        message = rabbet(*command, status=FAILED).err
        assert "format version 3" in message
        assert "upgrade rabbet" in message
    assert contents(scenario.warehouse) == before


def test_a_copy_of_the_folder_is_a_backup(rabbet):
    scenario = Scenario.prepare(rabbet, "job")
    shutil.move(scenario.warehouse, rabbet.folder / "file:a copy?#%41")
    assert rabbet("export", "file:a copy?#%41/customer").stdout == scenario.old[0]
