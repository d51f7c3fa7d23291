"""Each way to write, over a few days."""

import random
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.feather as feather
import pytest

from support import REFUSED, USAGE


def test_history_and_facts_in_a_table_of_another_job(job):
    job.put("product", "product_code,name 1,tea")
    options = ["--key", "product_code", "--date", "2024-01-01", "--names", "sk=product_sk"]
    job.rabbet("merge", "wh/product_dim", "in/product.csv", *options)
    job.define("""
        tables:
          customer_dim:
            from: customer
            select: [customer_number, customer_name, customer_street_address, shipping_address]
            merge: {key: customer_number, snapshot: true, overwrite: customer_name,
                    open_end: 2200-01-01,
                    names: {sk: customer_sk, valid_from: effective_date, valid_to: expiry_date}}
          production_fact:
            from: daily_production
            steps:
              - where: production_date = $date
              - lookup: {table: product_dim, on: product_code, at: production_date,
                         take: product_sk}
            append: {replace: load_date}
    """)
    columns = "customer_number,customer_name,customer_street_address,shipping_address"
    job.put("daily_production", "product_code,production_date 1,2024-01-01 2,2024-01-02")
    job.put("customer", f"{columns},other 1,Al,Elm,Elm,x")
    job.run(1)
    job.put("customer", f"{columns} 1,Alf,Oak,Elm")
    assert job.report(2)["production_fact"]["missing"] == 1
    assert job.table("customer_dim") == (
        f"customer_sk,{columns},version,effective_date,expiry_date "
        "1,1,Alf,Elm,Elm,1,@1,@2 2,1,Alf,Oak,Elm,2,@2,2200-01-01"
    )
    assert job.table("production_fact") == "product_code,production_date,product_sk 1,@1,1 2,@2,0"


def test_only_the_first_load_starts_at_initial_valid_from(job):
    job.define("tables: {t: {from: t, merge: {key: k, initial_valid_from: 2000-01-01}}}")
    job.put("t", "k 1")
    job.run(1)
    job.run(1)
    job.put("t", "k 1 2")
    job.run(2)
    assert job.table("t") == "sk,k,version,valid_from,valid_to 1,1,1,2000-01-01,open 2,2,1,@2,open"


def test_later_text_is_read_as_the_table_stores_it(job):
    job.define("tables: {t: {from: s, select: {k: k, release: v}, merge: {key: k, keep: latest}}}")
    job.put("s", "k,v 1,1.2.3")
    job.run(1)
    job.put("s", "k,v 2,1.5 3,1.25")
    job.run(2)
    assert job.table("t") == "sk,k,release 1,1,1.2.3 2,2,1.5 3,3,1.25"


def test_merge_sets_bad_rows_aside(job):
    job.define("""
        sources: {s: {types: {v: int}}}
        tables:
          t: {from: s, select: [k, v: 8 DIV v], merge: {key: k, keep: latest, rejects: bad.csv}}
    """)
    job.put("s", "k,v 1,2 2,x 3,0")
    assert job.report()["t"]["rejected"] == 2
    assert job.table("t") == "sk,k,v 1,1,4"
    assert (job.rabbet.folder / "bad.csv").read_text().count("\n") == 3


def test_changed_at_dates_a_version_by_the_part_that_changed(job):
    job.define("""
        tables:
          t:
            from: s
            select: [k, v, own]
            merge: {key: k, changed_at: [own, joined], first_valid_from: 2000-01-01,
                    names: {sk: "", version: ""}}
    """)
    for day, row in [
        (1, "a,2023-01-01,2030-01-01"),
        (4, "b,2024-01-02,2030-01-01"),
        (5, "b,2024-01-05,2030-01-01"),
        (7, "c,2024-01-05,2030-01-01"),
        (8, "d,2024-01-06,2030-01-01"),
    ]:
        job.put("s", f"k,v,own,joined 1,{row}")
        job.run(day)
    assert job.table("t") == (
        "k,v,own,valid_from,valid_to 1,a,2023-01-01,2000-01-01,@2 1,b,@2,@2,@7 1,d,@6,@7,open"
    )


@pytest.mark.parametrize("options", [(), ("--memory", "1MB", "--threads", "3")])
def test_changed_at_versions_just_the_rows_that_differ(job, options):
    job.define("tables: {t: {from: s, merge: {key: k, changed_at: at}}}")
    draw = random.Random(1)
    choices = {"n": ["1", "2", ""], "a": ["x", "xy", "y", ""], "b": ["z", "yz", ""]}
    rows = {k: {name: draw.choice(each) for name, each in choices.items()} for k in range(30_000)}
    for day in (1, 2, 3):
        before = {k: dict(row) for k, row in rows.items()}
        for k in draw.sample(sorted(rows), 600):
            name = draw.choice(sorted(choices))
            rows[k][name] = draw.choice(choices[name])
        rows[-day] = dict(rows[0])
        keys = sorted(rows) if day < 3 else draw.sample(sorted(rows), len(rows))
        lines = (",".join([str(k), *rows[k].values(), f"2024-01-0{day}"]) for k in keys)
        job.put("s", "k,n,a,b,at " + " ".join(lines))
        counts = job.report(day, *options)["t"]
        differing = sum(row != rows[k] for k, row in before.items())
        expected = (1, differing) if day > 1 else (len(rows), 0)
        assert (counts["inserted"], counts["versioned"], counts["read"]) == (*expected, len(rows))


def test_accumulate(job):
    job.define("tables: {t: {from: s, accumulate: {key: k}}}")
    job.put("s", "k,a,b 1,5, 2,,7")
    job.run(1)
    job.put("s", "k,a,b 1,,6")
    job.run(2)
    assert job.table("t") == "k,a,b 1,5,6 2,,7"


def test_combination_keeps_its_keys_when_a_day_is_redone(job):
    job.define("""
        tables:
          flags: {from: s, combination: {sk: flags_sk}}
          facts: {from: s, steps: [lookup: {table: flags, on: [a, b], take: flags_sk}], append: }
    """)
    job.put("s", "a,b y,n y, y,n")
    job.run(1)
    job.put("s", "a,b n,n y,")
    job.run(1, "facts")
    assert job.table("flags") == "flags_sk,a,b 1,y, 2,y,n 3,n,n"
    assert job.table("facts") == "a,b,flags_sk n,n,3 y,,1"


def test_append_replace_and_views(job):
    job.define("""
        tables:
          some: {from: last, view: [value: v]}
          renamed: {from: last, view: {key: k}}
          every: {from: s, append: }
          two: {from: s, append: {partition: dt, keep_days: 2}}
          last: {from: s, replace: }
    """)
    for day, value in [(1, "a"), (2, "b"), (3, "wrong"), (3, "c")]:
        job.put("s", f"k,v {day},{value}")
        job.run(day)
    assert job.table("every") == "k,v 1,a 2,b 3,c"
    assert job.table("two") == "k,v,dt 2,b,@2 3,c,@3"
    assert (job.table("renamed"), job.table("some")) == ("key,v 3,c", "value c")


def test_adopt_happens_once_and_belongs_to_no_day(job):
    job.define("tables: {t: {from: old, adopt: {key: k}}}")
    job.put("old", "sk,k,v,version,valid_from,valid_to 7,1,a,1,2020-01-01,9999-12-31")
    job.run(9)
    assert "left as it is" in job.run(9).err
    job.define("tables: {t: {from: new, merge: {key: k, initial_valid_from: 1900-01-01}}}")
    job.put("new", "k,v 1,b")
    job.run(2)
    job.run(2)
    assert job.table("t").split()[1:] == ["7,1,a,1,2020-01-01,@2", "8,1,b,2,@2,open"]


def test_a_placeholder_is_filled_in_by_its_member(job):
    job.define("""
        tables:
          dim: {from: members, merge: {key: id, snapshot: true}}
          facts:
            from: sales
            steps: [lookup: {table: dim, on: member=id, at: day, take: sk, missing: infer}]
            append:
    """)
    job.put("members", "id,name 1,Al")
    job.put("sales", "member,day 2,2023-05-05 2,2024-01-01 ,2024-01-01 1,2023-05-05")
    for _ in range(2):
        counts = job.report(1)["facts"]
        assert (counts["inferred"], counts["missing"]) == (2, 4)
    job.put("sales", "member,day")
    job.run(2)
    job.put("members", "id,name 1,Al 2,Bo")
    job.run(3)
    assert job.table("dim").split()[1:] == ["1,1,Al,1,@1,open", "2,2,Bo,1,1900-01-01,open"]
    assert job.table("facts").split()[1:] == ["2,2023-05-05,2", "2,@1,2", ",@1,0", "1,2023-05-05,0"]


def test_a_placeholder_keeps_its_key_and_start_through_a_late_event(job):
    job.define("""
        tables:
          dim: {from: members, merge: {key: id, event_time: at}}
          facts:
            from: sales
            steps: [lookup: {table: dim, on: member=id, at: day, take: sk, missing: infer}]
            append:
    """)
    job.put("sales", "member,day 2,2023-05-05")
    for day, member in enumerate(["1,Al,2024-01-01", "2,Bo,2024-01-02", "2,Bo,2024-01-01"], 1):
        job.put("members", f"id,name,at {member}")
        job.run(day)
    assert job.table("dim").split()[2:] == ["2,2,Bo,@1,1,1900-01-01,open"]


ROLLUP = """
    sources: {s: {days: changes}}
    tables:
      t:
        from: s
        rollup:
          key: k
          windows: {_1: 1, _2: 2, _5: 5}
          keep_days: 1
          members: all_keys
          columns: [n~, cost~, active~: days(n), first: min(dt), label]
"""


def recompute(days, today):
    """The rollup's rows, from all daily rows."""
    by_key = defaultdict(list, {99: []})
    for day in sorted(days):
        for key, *values in days[day]:
            by_key[key].append((day, *values))
    for key, rows in sorted(by_key.items()):
        windows = [[row for row in rows if today - row[0] < length] for length in (1, 2, 5, 99)]
        counts = [sum(row[1] for row in rows) for rows in windows]
        costs = [f"{sum(row[2] for row in rows):.2f}" for rows in windows]
        active = [
            sum(sum(row[1] for row in rows if row[0] == day) > 0 for day in days)
            for rows in windows
        ]
        first = date(2023, 12, 31) + timedelta(rows[0][0]) if rows else ""
        labels = [""] + [row[3] for row in rows if row[3]]
        yield [*map(str, [key, *counts, *costs, *active, first, labels[-1]]), f"2024-01-{today:02}"]


def test_rollup_equals_a_recomputation(job):
    draw = random.Random(3)
    job.define(ROLLUP)
    job.put("all_keys", "k 99")
    days = {}

    def extract(day):
        count = 0 if day == 7 else 12
        days[day] = [
            (
                draw.randrange(day + 3),
                draw.randrange(-1, 3),
                Decimal(draw.randrange(900)) / 100,
                draw.choice(["", "p", "q"]),
            )
            for _ in range(count)
        ]
        lines = [f"{k},{n},{cost:.2f},{label}" for k, n, cost, label in days[day]]
        job.put(f"s/dt=202401{day:02}/part", " ".join(["k,n,cost,label", *lines]))

    for day in range(1, 4):
        extract(day)
    for day in [4, 4, 5, 6, 7, 8, 8, 9, 10, 11]:
        extract(day)
        job.run(day)
        rows = [list(row.values()) for row in job.rabbet("export", "wh/t").rows]
        assert rows == list(recompute(days, day))


@pytest.mark.parametrize("value", ["9223372036854775807", "99999999999999.99"])
def test_rollup_refuses_overflow(job, value):
    kind = "decimal(16,2)" if "." in value else "bigint"
    job.define(ROLLUP.replace("days: changes", f'days: changes, types: {{cost: "{kind}"}}'))
    job.put("all_keys", "k 99")
    job.put("s/dt=2024-01-01/part", f"k,n,cost,label 1,1,{value}, 1,1,{value},")
    assert "overflows" in job.run(status=REFUSED).err


def test_rollup_refuses_other_windows(job):
    job.define(ROLLUP)
    job.put("all_keys", "k 99")
    job.put("s", "k,n,cost,label,dt 1,1,1,,2024-01-01")
    job.run(1)
    job.define(ROLLUP.replace("_5: 5", "_5: 6"))
    assert "other windows" in job.run(2, status=USAGE).err


@pytest.mark.parametrize(
    ("key", "options"),
    [("n", ["--threads", 7]), ("nullif('k' || n, 'k5')", ["--memory", "8MB"]), ("n % 3", [])],
)
def test_rollup_of_many_keys_equals_sql(job, key, options):
    job.define("""
        sources: {s: {days: changes}}
        tables:
          t:
            from: s
            rollup:
              key: [k, side]
              windows: {_2: 2}
              keep_days: 1
              columns: [cost~, paid~: days(cost), low: min(label), high: max(cost), label]
    """)
    database = duckdb.connect()
    database.sql(f"""
        CREATE TABLE daily AS
        SELECT {key} AS k, h % 2 AS side, (h % 1000 * day * day * 0.25 - 50)::DECIMAL(9, 2) AS cost,
               nullif('v' || h % 5, 'v0') AS label, day, i
        FROM (SELECT *, (hash(day, i) % 1000003)::INT AS h, h // 2 % (day * 9000) AS n
              FROM range(1, 5) days(day), range(30000) rows(i))""")
    for day in range(1, 5):
        path = job.rabbet.write(f"in/s/dt=2024-01-0{day}/part.csv", "")
        database.sql(f"FROM daily WHERE day = {day} ORDER BY i").write_csv(str(path))
    job.run(2, *options)
    job.run(3, *options)
    job.run(4, *options)
    expected = database.sql("""
        SELECT k, side, coalesce(sum(cost) FILTER (day > 2), 0), sum(cost),
               count(DISTINCT day) FILTER (paid AND day > 2), count(DISTINCT day) FILTER (paid),
               min(label), max(cost), last(label ORDER BY day, i) FILTER (label IS NOT NULL), '@4'
        FROM (SELECT *, sum(cost) OVER (PARTITION BY k, side, day) > 0 AS paid FROM daily)
        GROUP BY k, side ORDER BY k NULLS FIRST, side""").fetchall()
    lines = [",".join("" if cell is None else str(cell) for cell in row) for row in expected]
    assert job.table("t").split()[1:] == lines


def test_appended_rows_are_stored_small_and_stay_arrow(job):
    size = 3000
    places = [None, "", "Rome", "北京市", "a long name, " * 4]
    batches = [
        pa.record_batch(
            {
                "n": range(part * size, (part + 1) * size),
                "grows": [part**9] * size,
                "place": [places[row % 5] for row in range(size)],
                "turns_varied": [
                    f"v{row + part * size if part > 14 else 1}" for row in range(size)
                ],
                "fills_up": [f"w{part}-{row % 1400}" * 3 for row in range(size)],
                "tags": [["a", places[row % 3]] for row in range(size)],
                "nothing": pa.nulls(size, pa.string()),
            }
        )
        for part in range(20)
    ]
    given = pa.Table.from_batches(batches)
    feather.write_feather(
        given, job.rabbet.folder / "in/s.arrow", compression="uncompressed", chunksize=size
    )
    job.define("tables: {t: {from: s, append: }}")
    job.run(1, "--threads", 7)
    job.rabbet("check", "wh")
    job.rabbet("export", "wh/t", "-o", "back.arrow")
    assert feather.read_table(job.rabbet.folder / "back.arrow").to_pydict() == given.to_pydict()

    files = list((job.rabbet.folder / "wh/t").glob("*.arrow"))
    stored = [pa.ipc.open_file(path).read_all().drop_columns("tags") for path in files]
    for table in stored:
        table.validate(full=True)
        assert pa.types.is_dictionary(table["place"].type)
    rows = sorted((row for table in stored for row in table.to_pylist()), key=lambda row: row["n"])
    assert rows == given.drop_columns("tags").to_pylist()


def test_rollup_refuses_rows_without_a_day(job):
    job.define(ROLLUP.replace("{days: changes}", "{}"))
    job.put("all_keys", "k 99")
    job.put("s", "k,n,cost,label,dt 1,1,1,,2024-01-01 2,1,1,,")
    assert "s.csv, line 3: dt is NULL" in job.run(status=REFUSED).err
