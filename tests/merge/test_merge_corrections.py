"""--replace, rollback, --retain, erase, export --since and compact. Twin.compare also checks that
no sk vanishes or passes to another key."""

import hashlib
import random
import shutil

import pyarrow.dataset
import pytest

from model import Definition, Row
from support import FAILED, REFUSED, USAGE
from twin import MACHINES, Layout, Twin, day, export, history, merge
from workload import first_batch, keys_of, random_batch, random_definition, random_layout


def files_of(rabbet):
    return [path for path in (rabbet.folder / "wh").rglob("*") if path.is_file()]


def daily_batch(rng, twin, keys, today):
    order = (lambda: {"at": today + rng.randrange(-2, 2)}) if twin.definition.order_by else None
    return random_batch(rng, twin.model, keys, share=0.3, deletes=0.1, order=order)


def start(rabbet, rng, seed, key_count=60, **layout):
    names, keys = keys_of(["integer", "text", "composite"][seed % 3], key_count)
    definition = random_definition(rng, names, order_by=("at",) * (seed % 2))
    twin = Twin(rabbet, definition, random_layout(rng, definition), MACHINES[seed % len(MACHINES)])
    vars(twin.layout).update(layout)
    order = (lambda: {"at": 0}) if definition.order_by else None
    return twin, keys, twin.merge(first_batch(rng, keys[: key_count // 2], order), 0)


@pytest.mark.parametrize(
    ("days", "seed"),
    [
        *((30, seed) for seed in range(6)),
        pytest.param(365, 6, marks=pytest.mark.long),
        pytest.param(365, 7, marks=pytest.mark.long),
    ],
)
def test_daily_loads_with_corrections(rabbet, days, seed):
    rng = random.Random(seed)
    twin, keys, report = start(rabbet, rng, seed)
    commits = [(report["commit"], twin.model.mark())]
    while twin.model.state.date < days:
        today = twin.model.state.date
        step = rng.choices(
            ["load", "again", "replace", "before", "to", "compact"], [16, 2, 3, 1, 1, 1]
        )[0]
        if step == "compact":
            twin.run("compact", "wh")
        elif step == "to":
            commit, mark = rng.choice(commits[-5:])
            report = rabbet.json("rollback", "wh/t", "--to", commit)
            twin.model.restore(mark)
        elif step == "before":
            if today == 0:
                continue
            first = max(1, today - rng.randrange(3))
            report = rabbet.json("rollback", "wh", "--before-date", day(first))
            twin.model.roll_back_before(first)
        else:
            today += step == "load"
            report = twin.merge(daily_batch(rng, twin, keys, today), today, redo=step == "replace")
        if step != "compact" and report.get("commit"):
            commits.append((report["commit"], twin.model.mark()))
        twin.compare()
    rabbet("check", "wh")


@pytest.mark.parametrize("days", [30, pytest.param(365, marks=pytest.mark.long)])
def test_files_and_bytes_stay_bounded_without_retention(rabbet, days):
    rng = random.Random(days)
    twin, keys, _ = start(rabbet, rng, 0, key_count=400, retain="0d")
    for today in range(1, days + 1):
        twin.merge(daily_batch(rng, twin, keys, today), today)
        if rng.random() < 0.2:
            twin.merge(daily_batch(rng, twin, keys, today), today, redo=True)
        assert len(files_of(rabbet)) <= 60
    twin.compare()
    rabbet("export", "wh/t", "-o", "all.arrow")
    stored = sum(path.stat().st_size for path in files_of(rabbet))
    assert stored <= 4 * (rabbet.folder / "all.arrow").stat().st_size + (1 << 20)


def test_many_retained_states_are_kept_and_leftovers_still_go(rabbet):
    """Most of these commits do not read the older states."""
    leftover = rabbet.folder / "wh/t/rows-00000000000000aa-0.arrow"
    for today in range(90):
        merge(rabbet, f"id,v\n{today % 7},{today}\n", "--key", "id", when=today)
    before = set(files_of(rabbet))
    leftover.write_bytes(b"half a file")
    merge(rabbet, "id,v\n0,0\n", when=90)
    assert before - set(files_of(rabbet)) == set()
    assert not leftover.exists()
    rabbet("check", "wh")
    rabbet("rollback", "wh/t", "--before-date", day(3))
    assert history(rabbet, "id", "v", options=["--current"]) == [(0, 0), (1, 1), (2, 2)]
    rabbet("alter", "wh/t", "--retain", "0d")
    assert len(files_of(rabbet)) < 20


def colours(rabbet, **layout):
    twin = Twin(rabbet, Definition(("id",), ("colour",)), Layout(**layout))

    def load(when, colour_by_id, **flags):
        rows = [Row((key,), {"colour": colour}) for key, colour in colour_by_id.items()]
        report = twin.merge(rows, when, **flags)
        twin.compare()
        return report

    return twin, load


def test_a_rollback_can_be_undone_and_a_replay_gets_the_same_keys(rabbet):
    twin, load = colours(rabbet)
    first = load(1, {1: "red", 2: "red"})["commit"]
    mark = twin.model.mark()
    second = load(2, {1: "blue", 3: "new"})["commit"]
    after = export(rabbet)

    rabbet("rollback", "wh", "--to", first)
    assert [row["colour"] for row in export(rabbet, "wh/t", "--as-of", day(2))] == ["red", "red"]
    rabbet("rollback", "wh", "--to", second)
    assert sorted(export(rabbet), key=str) == sorted(after, key=str)

    rabbet("rollback", "wh/t", "--before-date", day(2))
    twin.model.restore(mark)
    load(2, {0: "first", 3: "newer", 1: "green"})
    current = {row["id"]: row["sk"] for row in export(rabbet, "wh/t", "--current")}
    assert current == {0: 5, 1: 3, 2: 2, 3: 4}


def test_an_earlier_date_is_refused_with_the_way_to_redo_it(rabbet):
    _, load = colours(rabbet)
    load(1, {1: "red"})
    load(2, {1: "blue"})
    for extra in ([], ["--replace"]):
        refused = rabbet("merge", "wh/t", "in.csv", "--date", day(1), *extra, status=REFUSED)
        assert "rollback" in refused.err


def test_without_retention_only_the_newest_date_can_be_redone(rabbet):
    twin, load = colours(rabbet, retain="0d")
    first = load(1, {1: "red"})["commit"]
    for today in (2, 3, 4):
        load(today, {1: f"colour {today}"})
    rabbet("compact", "wh")
    load(4, {2: "instead"}, redo=True)
    rabbet("rollback", "wh/t", "--to", first, status=(REFUSED, USAGE))
    twin.compare()


@pytest.mark.parametrize(
    "options", [[], ["--order-by", "at"], ["--event-time", "at"], ["--keep", "latest"]]
)
def test_erasing_leaves_no_byte(rabbet, options):
    def load(today, *extra):
        rows = [f"secret-key,secret-{today},{today}", f"other,plain-{today},{today}"]
        rabbet.write("in.csv", "\n".join(["code,email,at", *rows]))
        return rabbet.json(
            "merge", "wh/t", "in.csv", "--key", "code", "--date", day(today), *options, *extra
        )

    def assert_erased():
        assert not [path for path in files_of(rabbet) if b"secret" in path.read_bytes()]
        assert "secret" not in rabbet("export", "wh/t").out
        rabbet("check", "wh")

    first = load(1)["commit"]
    load(2)
    load(3)
    before = export(rabbet)
    rabbet("erase", "wh/t", "--keys", rabbet.write("keys.csv", "code\nsecret-key\n"))
    assert_erased()
    after = {row["sk"]: row for row in export(rabbet)}
    for row in before:
        if row["code"] == "other":
            assert after[row["sk"]] == row
        else:
            assert (after[row["sk"]]["code"], after[row["sk"]]["email"]) == (None, None)

    load(3, "--replace")
    assert_erased()
    rabbet("rollback", "wh/t", "--to", first)
    assert_erased()
    load(2)
    assert_erased()
    assert "plain-2" in rabbet("export", "wh/t", "--current").out


@pytest.mark.parametrize("given", ["ann@x", hashlib.md5(b"ann@x").hexdigest()])
def test_a_masked_key_is_erased_in_either_form(rabbet, given):
    people = "id,v\nann@x,1\nbob@x,2\n"
    merge(rabbet, people, "--key", "id", "--set", "id=md5(id)", when=1)
    done = rabbet("erase", "wh/t", "--keys", rabbet.write("keys.csv", f"id\n{given}\n"))
    assert not done.err
    merge(rabbet, people, when=2)
    assert {row["v"] for row in export(rabbet)} == {None, 2}


def test_a_key_can_be_erased_before_any_row_came(rabbet):
    merge(rabbet, "id,v\n", "--key", "id", when=1)
    rabbet("erase", "wh/t", "--keys", rabbet.write("keys.csv", "id\n7\n"))
    merge(rabbet, "id,v\n7,a\n8,b\n", when=2)
    assert history(rabbet, "id") == [(8,)]


def test_a_table_with_a_similar_name_is_left_alone(rabbet):
    merge(rabbet, "id\n1\n", "--key", "id", when=1)
    rabbet("merge", "wh/t__archive", "in.csv", "--key", "id", "--date", day(1))
    rabbet("merge", "wh/t~archive", "in.csv", "--key", "id", "--date", day(1), status=USAGE)
    before = export(rabbet, "wh/t__archive")
    rabbet("rollback", "wh/t", "--before-date", day(1))
    assert export(rabbet, "wh/t__archive") == before


def test_a_rollback_by_date_says_which_table_it_cannot_reach(rabbet):
    merge(rabbet, "id,at\n1,2020-01-05\n", "--key", "id", "--event-time", "at")
    assert "wh/t" in rabbet("rollback", "wh", "--before-date", day(1)).err


def partitions(folder):
    rows = pyarrow.dataset.dataset(folder, partitioning="hive").to_table().to_pylist()
    return sorted(rows, key=lambda row: row["sk"])


def test_export_since_rewrites_just_the_partitions_that_changed(rabbet):
    _, load = colours(rabbet)
    out = rabbet.folder / "out"

    def export_since(commit):
        by_end = ["export", "wh/t", "--partition-by", "dt=valid_to"]
        rabbet(*by_end, "--since", commit, "-o", out)
        shutil.rmtree(rabbet.folder / "whole", ignore_errors=True)
        rabbet(*by_end, "-o", "whole")
        assert partitions(out) == partitions(rabbet.folder / "whole")
        assert (out / "_SUCCESS").exists()

    def untouched():
        return {(path, path.stat().st_ino) for path in (out / f"dt={day(2)}").iterdir()}

    load(1, {1: "red", 2: "red"})
    second = load(2, {1: "blue"})["commit"]
    rabbet("export", "wh/t", "--partition-by", "dt=valid_to", "-o", out)
    before = untouched()
    third = load(3, {2: "blue", 3: "new"})["commit"]
    export_since(second)
    fourth = load(3, {1: "green"}, redo=True)["commit"]
    export_since(third)
    rabbet("compact", "wh")
    export_since(fourth)
    assert untouched() == before
    rabbet("rollback", "wh", "--before-date", day(2))
    export_since(fourth)


def test_check_names_a_damaged_file(rabbet):
    _, load = colours(rabbet)
    load(1, {key: f"colour {key}" for key in range(1, 200)})
    victim = next(path for path in files_of(rabbet) if b"colour 77" in path.read_bytes())
    victim.chmod(0o644)
    victim.write_bytes(victim.read_bytes().replace(b"colour 77", b"colour 78"))
    for command in (["check", "wh"], ["export", "wh/t"]):
        damaged = rabbet(*command, status=FAILED)
        assert victim.name in damaged.err + damaged.out
