"""Tables of many batches and segments, against SQL, with plenty of memory and with little."""

import duckdb
import pytest

from twin import day

KEYS = {"integer": "n * 7", "text": "'key ' || md5(n::text)"}

HISTORY_OF_LOG = """
    with marked as (
        select *, lag((gone, v)) over (partition by k order by t) as before,
               arg_max(phone, t) filter (not gone) over (partition by k) as last_phone,
               arg_min(born, t) filter (not gone) over (partition by k) as first_born
        from log where k not in (from erased)
    ), bounds as (
        select *, lead(t) over (partition by k order by t) as until
        from marked where gone or before is distinct from (gone, v)
    )
    select k, v, last_phone, first_born, row_number() over (partition by k order by t), t, until
    from bounds where not gone
"""


def assert_same_rows(database, ours, expected):
    for a, b in ((ours, expected), (expected, ours)):
        assert database.sql(f"({a}) except all ({b}) limit 3").fetchall() == []
    assert database.sql(f"select count(*) from ({ours})").fetchall()[0][0] > 50_000


@pytest.mark.parametrize(
    ("key", "rows"),
    [("integer", 200_000), pytest.param("text", 1_000_000, marks=pytest.mark.long)],
)
def test_a_shuffled_log_with_corrections(rabbet, key, rows):
    database = duckdb.connect(config={"threads": 1, "file_search_path": str(rabbet.folder)})
    database.execute(f"""
        create table log as
        select {KEYS[key]} as k, i as t, 'value ' || hash(i, 1) % 3 as v,
               (hash(i, 2) % 5)::int as phone, (hash(i, 3) % 9)::int as born,
               hash(i, 4) % 9 = 0 as gone, hash(i, 5) % 4 as batch
        from (select i, if(i % 3 = 0, 0, (hash(i) % {rows // 4})::bigint) as n
              from range({rows}) r(i));
        create table erased as select distinct k from log where t % 301 = 1;
        copy erased to '{rabbet.folder}/erased.csv';
        copy (select * exclude batch replace (t + 1 as t, 'wrong' as v) from log
              where batch = 2 and t % 3 = 0) to '{rabbet.folder}/wrong.parquet'
    """)
    for batch in range(4):
        database.execute(f"""copy (select * exclude batch from log where batch = {batch}
                                   order by hash(t)) to '{rabbet.folder}/{batch}.parquet'""")
    definition = ["--key", "k", "--event-time", "t", "--overwrite", "phone", "--fixed", "born"]
    definition += ["--delete-when", "gone", "--drop", "gone"]
    exports = []
    for table, machine in (("a", ["--threads", 7]), ("b", ["--threads", 2, "--memory", "4MB"])):
        steps = [
            ["merge", "0.parquet", "--date", day(0), *definition],
            ["merge", "1.parquet", "--date", day(1)],
            ["merge", "wrong.parquet", "--date", day(2)],
            ["erase", "--keys", "erased.csv"],
            ["alter", "--type", "phone=decimal(12,0)"],
            ["merge", "2.parquet", "--date", day(2), "--replace"],
            ["merge", "3.parquet", "--date", day(3)],
            ["rollback", "--before-date", day(3)],
            ["compact"],
            ["merge", "3.parquet", "--date", day(3)],
            ["check"],
        ]
        for command, *options in steps:
            rabbet(command, f"wh/{table}", *options, *machine)
        exports.append(rabbet("export", f"wh/{table}", *machine).stdout)
    assert exports[0] == exports[1]
    rabbet("export", "wh/b", "-o", "out.parquet")
    ours = """select k, v, phone, born, version, valid_from, valid_to from 'out.parquet'
              where k is not null and valid_from is distinct from valid_to"""
    assert_same_rows(database, ours, HISTORY_OF_LOG)


@pytest.mark.parametrize(
    ("key", "environment"), [("integer", {}), ("text", {"RABBET_HASH_BITS": 16})]
)
def test_snapshots_over_many_runs_of_the_index(rabbet, key, environment):
    """With --changes no piece takes the short cut for plain rows; the tables must not differ."""
    days = 11
    database = duckdb.connect(config={"threads": 1, "file_search_path": str(rabbet.folder)})
    database.execute(f"""
        create table log as
        select {KEYS[key]} as k, t, if(hash(n, t) % 40 = 0, t * 20000, 1)::int as v,
               hash(n, t, 1) % 90 = 0 as gone, 0 as phone, 0 as born
        from range(-20000, 40000) keys(n), range({days}) days(t);
        create table erased as select k from log limit 0
    """)
    for t in range(days):
        database.execute(f"""copy (select k, v from log where t = {t} and not gone order by hash(k))
                             to '{rabbet.folder}/day.parquet'""")
        load = ["day.parquet", "--key", "k", "--snapshot", "--date", day(t), "--open-end", "null"]
        rabbet("merge", "wh/a", *load, env=environment)
        rabbet("merge", "wh/b", *load, "--changes", "changes.arrow")
    rabbet("check", "wh")
    assert rabbet("export", "wh/a").stdout == rabbet("export", "wh/b").stdout
    rabbet("export", "wh/a", "-o", "out.parquet")
    ours = f"""select k, v, 0, 0, version, valid_from - date '{day(0)}', valid_to - date '{day(0)}'
               from 'out.parquet'"""
    assert_same_rows(database, ours, HISTORY_OF_LOG)
