"""Days, reruns, ranges, sources and what a failure leaves."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from support import REFUSED, USAGE

STAR = """
    sources: {sales: {days: changes}}
    tables:
      facts:
        from: sales
        steps: [lookup: {table: dim, on: id, take: sk}]
        select: [sk, share: 12 DIV n]
        append:
      dim: {from: members, merge: {key: id, snapshot: true}}
"""


@pytest.fixture
def star(job):
    job.define(STAR)
    for day in range(1, 5):
        job.put(f"members/dt=2024-01-0{day}/part", f"id,v 1,v{day}")
        job.put(f"sales/dt=2024-01-0{day}/part", f"id,n 1,{day}")
    return job


def tables(job):
    return job.table("dim"), job.table("facts")


def test_a_range_of_new_days_commits_each(star):
    star.run_range(1, 3)
    assert star.table("facts") == "sk,share 1,12 2,6 3,4"
    assert star.commits() == 3


def test_a_failure_at_the_last_table_leaves_every_table(star):
    star.run(1)
    before = tables(star)
    star.put("sales/dt=2024-01-02/part", "id,n 1,0")
    assert "loading facts" in star.run(2, status=REFUSED).err
    assert (tables(star), star.commits()) == (before, 1)
    star.rabbet("check", "wh")


def test_a_range_stops_at_the_day_that_fails(star):
    star.put("sales/dt=2024-01-03/part", "id,n 1,0")
    assert "days before 2024-01-03 are loaded" in star.run_range(1, 4, status=REFUSED).err
    assert star.table("facts") == "sk,share 1,12 2,6"


def test_the_same_input_again_changes_nothing(star):
    star.run_range(1, 3)
    before = tables(star)
    star.run(3)
    star.run_range(1, 3)
    assert tables(star) == before


def test_an_older_day_is_redone_through_the_newest_in_one_commit(star):
    star.run_range(1, 3)
    before = tables(star)
    star.put("sales/dt=2024-01-02/part", "id,n 1,12")
    assert "--from 2024-01-02 --to 2024-01-03" in star.run(2, status=REFUSED).err
    star.put("sales/dt=2024-01-04/part", "id,n 1,0")
    star.run_range(2, 4, status=REFUSED)
    assert tables(star) == before
    star.run_range(2, 3)
    assert (tables(star), star.commits()) == ((before[0], "sk,share 1,12 2,1 3,4"), 4)


def test_a_skipped_or_missing_day_is_refused_and_an_empty_one_is_not(star):
    star.run(1)
    assert "--from 2024-01-02 --to 2024-01-03" in star.run(3, status=REFUSED).err
    folder = star.rabbet.folder / "in/sales/dt=2024-01-02"
    (folder / "part.csv").unlink()
    folder.rmdir()
    assert "no folder dt=2024-01-02" in star.run(2, status=REFUSED).err
    folder.mkdir()
    star.run_range(2, 3)
    assert star.table("facts") == "sk,share 1,12 3,4"


def test_the_first_load_reads_all_earlier_changes(star):
    star.run(3)
    assert star.table("facts") == "sk,share 1,12 1,6 1,4"


def test_one_table_or_all(star):
    assert "dim has not been loaded" in star.run(1, "facts", status=REFUSED).err
    assert list(star.report(1, "dim")) == ["dim"]
    assert list(star.report(1, "all")) == ["dim", "facts"]
    assert "facts was built on rows that are now redone" in star.run(1, "dim").err
    assert "no table" in star.run(1, "fact", status=USAGE).err


def test_a_dry_run_shows_the_plan_and_leaves_nothing(star):
    facts = star.report(1, "--dry-run")["facts"]
    assert (facts["reads"], facts["steps"], facts["write"]) == (
        "sales,dim",
        "lookup,select",
        "append",
    )
    assert not (star.rabbet.folder / "wh").exists()


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_date_defaults_to_yesterday_by_the_local_clock(job, zone):
    def yesterday():
        return str(datetime.now(ZoneInfo(zone)).date() - timedelta(1))

    job.define("tables: {t: {from: {clock: {seconds: 86400}}, replace: }}")
    before = yesterday()
    assert json.loads(job.run(None, "--json", env={"TZ": zone}).out)["date"] in (
        before,
        yesterday(),
    )


@pytest.mark.parametrize(
    "options",
    ["--date 2024-13-01", "--date 7", "--to 2024-01-01", "--from 20240102 --to 20240101",
     "--date 20240101 --from 20240101", "--param a=1", "--param a"],
)  # fmt: skip
def test_wrong_options(star, options):
    star.run(None, *options.split(), status=USAGE)


def test_parameters_are_values_and_never_code(job):
    job.define("""
        params: {least: 2, note: }
        tables: {t: {from: s, where: n >= $least, select: [n, note: $note], replace: }}
    """)
    job.put("s", "n 1 2 3")
    assert "--param note=" in job.run(status=USAGE).err
    job.run(1, "--param", "note=')--", "--param", "least=3")
    assert job.table("t") == "n,note 3,')--"


def test_watermark_takes_each_row_once_and_counts_late_ones(job):
    job.define(
        "sources: {s: {watermark: {column: at, id: id}}}\n"
        "tables: {t: {from: s, select: id, append: }}"
    )
    rows = "id,at 1,2023-12-01 5,2024-01-01T23:59:59 3,2024-01-02T00:00:00 9,2024-01-04"
    job.put("s", rows)
    job.run(1)
    assert job.table("t") == "id 1 5"
    job.put("s", f"{rows} 2,2024-01-01T12:00:00 4,")
    for _ in range(2):
        assert job.report(2)["t"]["late"] == 2
        assert job.table("t") == "id 1 5 3 2 4"
    assert job.report(5)["t"]["late"] == 0
    assert job.table("t") == "id 1 5 3 2 4 9"


def test_a_few_rows_find_their_ids_among_many_that_were_loaded(job):
    job.define("""
        sources: {s: {days: changes, watermark: {column: at, id: id}}}
        tables: {t: {from: s, select: id, append: }}
    """)
    for day, new, behind, late in [
        (1, range(-3000, 3000, 3), [], []),
        (2, [5000], [], []),
        (3, [5001], [-3, -2, 0, 1, 2997, 5000], [-2, 1]),
        (4, [], [1, 2, 5001], [2]),
    ]:
        lines = [f"{n},2024-01-0{day}" for n in new] + [f"{n},2023-01-01" for n in behind]
        job.put(f"s/dt=2024-01-0{day}/a", "id,at " + " ".join(lines))
        counts = job.report(day)["t"]
        assert (counts["read"], counts["late"]) == (len(new) + len(late), len(late))
    assert job.table("t").endswith(" 5000 5001 -2 1 2")


def test_watermark_that_takes_rows_ahead_keeps_ties(job):
    job.define("""
        sources: {s: {watermark: {column: at, ahead: take}}}
        tables: {t: {from: s, merge: {key: id, keep: latest}}}
    """)
    job.put("s", "id,at 1,2023-01-01 2,2023-06-01")
    job.run(1)
    job.put("s", "id,at 1,2023-01-01 2,2023-06-01 3,2023-06-01 4,2999-01-01")
    assert job.report(2)["t"]["read"] == 3
    job.put("s", "id,at 5,2024-01-03")
    assert job.report(3)["t"]["inserted"] == 1


@pytest.mark.parametrize(
    "choice", ["days: current", "days: changes", "days: all", "watermark: dt",
               "watermark: {column: dt, ahead: take}"],
)  # fmt: skip
def test_a_row_that_no_day_would_take_is_refused(job, choice):
    job.define(f"sources: {{s: {{{choice}}}}}\ntables: {{t: {{from: s, select: id, append: }}}}")
    job.put("s", "id,dt 1,2024-01-01")
    job.run(1)
    job.put("s", "id,dt 1,2024-01-01 2, 3,2024-01-02")
    assert "s.csv, line 3: dt is NULL" in job.run(2, status=REFUSED).err
    assert job.table("t") == "id 1"


@pytest.mark.parametrize("choice", ["days: changes", "watermark: dt"])
def test_a_row_that_no_day_would_take_goes_to_the_rejects(job, choice):
    job.define(f"""
        sources: {{s: {{{choice}}}}}
        tables: {{t: {{from: s, select: id, merge: {{key: id, keep: latest, rejects: bad.csv}}}}}}
    """)
    job.put("s", "id,dt 1,2024-01-01 2, 3,2024-01-02")
    assert job.report()["t"]["rejected"] == 1
    assert job.table("t") == "sk,id 1,1"
    assert "dt is NULL" in (job.rabbet.folder / "bad.csv").read_text()


def test_a_file_beside_the_day_folders_is_warned_of(job):
    job.define("tables: {t: {from: s, append: }}")
    job.put("s/dt=2024-01-01/a", "id 1")
    job.rabbet.write("in/s/_SUCCESS", "")
    assert job.run().err == ""
    job.put("s/b", "id 2")
    assert "s/b.csv is in no dt= folder" in job.run().err


def test_two_jobs_share_a_permanent_table_on_any_dates(job):
    job.define("tables: {codes: {from: s, permanent: true, merge: {key: code, keep: latest}}}")
    for day, code in [(3, "a"), (1, "b"), (3, "c")]:
        job.put("s", f"code {code}")
        job.run(day)
    assert job.table("codes") == "sk,code 1,a 2,b 3,c"


def test_finding_sources(job):
    job.define("""
        sources: {extra: {optional: true}, both: {file: s}}
        tables:
          t: {from: both, steps: [union: extra], replace: }
          only_extra: {from: extra, replace: }
    """)
    assert "job.yaml, line 1" in job.run(status=REFUSED).err
    job.put("s", "n 1")
    job.put("s.csv.bak", "n 2")
    assert list(job.report()) == ["t"]
    assert job.table("t") == "n 1"
    job.put("s.tsv", "n 3")
    assert "remove one" in job.run(status=REFUSED).err


def test_types_that_show_only_at_the_end_of_a_file(job):
    job.define("tables: {t: {from: s, where: n = '007', replace: }}")
    job.put("s", "n " + "7 " * 2_000_000 + "007")
    job.run()
    assert job.table("t") == "n 007"


def test_masked_columns_reach_no_file_or_message(job):
    job.define("""
        tables:
          t:
            from: s
            steps: [dedup: {key: id}, lookup: {table: known, on: email, take: n, missing: $missing}]
            select: [id, email: md5(email)]
            merge: {key: id}
        params: {missing: unknown}
    """)
    job.put("s", "id,email 1,secret@example.com")
    job.put("known", "email,n other,1")
    said = job.run(1, "--json")
    refused = job.run(1, "--param", "missing=fail", status=REFUSED)
    assert "no row of" in said.err
    files = [path.read_bytes() for path in (job.rabbet.folder / "wh").rglob("*") if path.is_file()]
    assert not any(
        b"secret@" in text for text in [said.stdout, said.stderr, refused.stderr, *files]
    )


def test_redoing_history_from_an_undated_source_is_warned_of(job):
    job.define("tables: {t: {from: s, merge: {key: k}}}")
    job.put("s", "k 1")
    assert job.run_range(1, 2).err == job.run(2).err == ""
    assert "without dt= folders" in job.run_range(1, 2).err


def test_little_memory_gives_the_same_tables(job):
    job.define("""
        tables:
          t:
            from: s
            steps:
              - join: {table: {from: s, select: {next: id - 1, n: note}}, on: id=next, how: left}
              - dedup: {key: k, order_by: -id}
            select: [k, n, email: md5(email)]
            append:
    """)
    rows = (f"{n},{n * 7919 % 150_001},note{n},secret{n}@example.com" for n in range(200_000))
    job.put("s", "id,k,note,email " + " ".join(rows))
    job.run(1)
    in_memory = job.table("t")
    job.run(1, "--memory", "8MB")
    assert job.table("t") == in_memory


@pytest.mark.parametrize("way", ["replace: ", "merge: {key: k, keep: latest, snapshot: true}"])
def test_an_export_that_came_out_empty_removes_nothing(job, way):
    job.define(f"tables: {{t: {{from: s, {way}}}}}")
    job.put("s", "k 1")
    job.run(1)
    job.put("s", "")
    assert "--allow-mass-delete" in job.run(2, status=REFUSED).err
    assert len(job.table("t").split()) == 2
    assert "s.csv is empty" in job.run(2, "--allow-mass-delete").err
    assert len(job.table("t").split()) == 1
