"""The paths that only large tables take, against SQL."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from keyed_tables import SETTINGS, check, query, save

LARGE_BATCH = 50_000
# Fewer bits would make a large table's one run of slots too slow to walk.
COLLIDING = (["--threads", "7"], {"RABBET_HASH_BITS": "15"})
IN_MEMORY = [SETTINGS[1], COLLIDING]


def memory(size):
    return (["--threads", "3", "--memory", size], {})


def shuffled(rows, columns):
    """`n` numbers the entities, and `id` the rows."""
    return query(
        f"""select {columns}, id from (
                select range as n, row_number() over (order by hash(range * {rows})) as id
                from range({rows})) order by id"""
    )


def paths(rabbet, *arguments):
    report = rabbet.json(*arguments, "--profile", "-o", "out.arrow")
    return {phase["path"] for phase in report["phases"]}


def uneven_keys(number):
    """Mostly short, and alike in their bytes but for where the two parts meet."""
    return f"""
        case when {number} % 97 = 0 then null else repeat('1', {number} % 3) end as a,
        if({number} % 1009 = 0, repeat('long', 30), '') || ({number} // 3) as b"""


def test_dedup_of_text_keys_that_repeat(rabbet):
    table = shuffled(300_000, uneven_keys("(n % 40000)") + ", hash(n) % 3 as ts")
    expected = query(
        """from t qualify row_number() over (partition by a, b order by ts desc, id desc) = 1
           order by id""",
        t=table,
    )
    file = save(rabbet, "t.arrow", table, LARGE_BATCH)
    check(rabbet, ["dedup", file, "--key", "a,b", "--order-by", "ts"], expected, IN_MEMORY)


@pytest.mark.parametrize("repeats", [1, 2])
def test_join_of_many_rows_to_few_text_keys(rabbet, repeats):
    left = shuffled(40_000, uneven_keys("(n % 5000)"))
    right = shuffled(4000 * repeats, uneven_keys("(n % 4000 + 2000)"))
    expected = query(
        """select a, b, l.id, r.id as id_right from l full join r using (a, b)
           order by l.id nulls last, r.id""",
        l=left,
        r=right,
    )
    files = save(rabbet, "l.arrow", left), save(rabbet, "r.arrow", right)
    check(rabbet, ["join", *files, "--on", "a,b"], expected)


def test_join_gathers_from_packed_rows_in_memory_or_spilled(rabbet):
    left = shuffled(500_000, "n + 100000 as k")
    right = shuffled(
        540_000,
        """n as k, if(n % 7 = 0, null, n)::int as number, (n % 100)::decimal(20, 2) as money,
           if(n % 5 = 0, null, repeat('s', n % 4)) as short,
           if(n % 9999 = 0, repeat('uneven', 50), '') as uneven, n % 2 = 0 as flag,
           repeat('w', 30 + n % 9) as wide""",
    )
    expected = query(
        """select k, l.id, r.* exclude (k, id), r.id as id_right from l full join r using (k)
           order by l.id nulls last, r.id""",
        l=left,
        r=right,
    )
    files = save(rabbet, "l.arrow", left, LARGE_BATCH), save(rabbet, "r.arrow", right, LARGE_BATCH)
    settings = [SETTINGS[0], memory("40MB"), memory("4MB")]
    check(rabbet, ["join", *files, "--on", "k"], expected, settings)
    assert "spilled rows" in paths(rabbet, "join", *files, "--on", "k", "--memory", "4MB")


def test_lookup_at_a_time_in_a_table_that_cannot_stay_cached(rabbet):
    dimension = shuffled(
        60_000,
        """n // 3 as k, n % 3 * 10 as valid_from, n % 3 * 10 + 8 as valid_to,
           repeat('x', 150) || n as note""",
    )
    facts = shuffled(30_000, "n % 21000 as k, hash(n)::hugeint % 30 as t").cast(
        pa.schema({"k": pa.int64(), "t": pa.int64(), "id": pa.int64()})
    )
    expected = query(
        """select f.*, note from f left join d on f.k = d.k and t >= valid_from and t < valid_to
           order by f.id""",
        f=facts,
        d=dimension,
    )
    files = save(rabbet, "f.arrow", facts), save(rabbet, "d.arrow", dimension)
    arguments = ["lookup", *files, "--on", "k", "--at", "t", "--take", "note"]
    check(rabbet, arguments, expected, [SETTINGS[0], memory("1MB")])
    assert "spilled rows" in paths(rabbet, *arguments, "--memory", "1MB")


@pytest.mark.parametrize("sk", ["id", "-id", "id + id // 50000", "id + (id = 77777)::int"])
def test_lookup_of_a_column_that_counts_up_or_nearly(rabbet, sk):
    dimension = query(f"select n as k, {sk} as sk from d order by id", d=shuffled(120_000, "n"))
    facts = shuffled(130_000, "n as k")
    expected = query(
        "select f.*, sk from f left join d using (k) order by f.id", f=facts, d=dimension
    )
    files = save(rabbet, "f.arrow", facts), save(rabbet, "d.arrow", dimension, LARGE_BATCH)
    check(rabbet, ["lookup", *files, "--on", "k", "--take", "sk"], expected, [SETTINGS[1]])


def test_diff_of_shuffled_snapshots_compares_digests(rabbet):
    def snapshot(rows, changed):
        """Each change is one that a careless encoding of the row would miss."""
        return shuffled(
            rows,
            f"""n as k,
                if({changed} and n % 101 = 0, 'ab', 'a') as s,
                if({changed} and n % 101 = 0, '', 'b') as t,
                if({changed} and n % 103 = 0, '', null) as u,
                if({changed} and n % 107 = 0, null, 0) as v,
                if({changed} and n % 107 = 0, 0, null) as w,
                if(n % 2 = 0, if({changed}, '-0.0', '0.0'), 'nan')::double as same""",
        )

    old, new = snapshot(100_000, "false").slice(500), snapshot(101_000, "true").slice(300)
    expected = query(
        """select * exclude (id, part) from (
               select n.*, if(o.k is null, 'insert', 'update') as _op, 0 as part
               from n left join o using (k)
               where o.k is null or k % 101 = 0 or k % 103 = 0 or k % 107 = 0
               union all select o.*, 'delete', 1 from o anti join n using (k))
           order by part, id""",
        o=old,
        n=new,
    )
    files = [
        save(rabbet, name, table.drop_columns("id"), 5000)
        for name, table in (("o.arrow", old), ("n.arrow", new))
    ]
    arguments = ["diff", *files, "--key", "k"]
    assert "digests" in paths(rabbet, *arguments)
    found = pa.ipc.open_file(rabbet.folder / "out.arrow").read_all()
    assert found.drop_columns("same").equals(expected.drop_columns("same"))
    assert rabbet(*arguments).stdout == rabbet(*arguments, "--memory", "1MB").stdout


@pytest.mark.long
@pytest.mark.parametrize("budget", ["8GB", "200MB"])
def test_text_columns_over_two_gibibytes(rabbet, budget):
    """Each result has more text in one column, and in one batch's rows, than 32 bits can count."""
    rows, size = 23_000, 100_000
    with pa.ipc.new_file(
        rabbet.folder / "big.arrow", pa.schema({"k": pa.int64(), "text": pa.large_string()})
    ) as writer:
        keys = pa.array(range(rows))
        texts = pc.utf8_rpad(keys.cast(pa.large_string()), size, "x")
        writer.write_table(pa.table({"k": keys, "text": texts}))
    del texts
    backward = list(reversed(range(rows)))
    save(rabbet, "keys.arrow", pa.table({"k": backward}), rows)
    save(rabbet, "old.arrow", pa.table({"k": [0], "text": ["other"]}))
    for arguments, order in (
        (["join", "keys.arrow", "big.arrow", "--on", "k"], backward),
        (["lookup", "keys.arrow", "big.arrow", "--on", "k", "--take", "text"], backward),
        (["dedup", "big.arrow", "--key", "text"], backward[::-1]),
        (["diff", "old.arrow", "big.arrow", "--key", "k"], backward[::-1]),
    ):
        rabbet(*arguments, "--memory", budget, "-o", "out.arrow", timeout=600)
        with pa.memory_map(str(rabbet.folder / "out.arrow")) as file:
            found = pa.ipc.open_file(file).read_all()
            assert found["k"].to_pylist() == order
            assert pc.unique(pc.binary_length(found["text"])).to_pylist() == [size]
            heads = pc.utf8_rtrim(pc.utf8_slice_codeunits(found["text"], 0, 8), "x")
            assert heads.cast(pa.int64()).to_pylist() == order
        (rabbet.folder / "out.arrow").unlink()
    (rabbet.folder / "big.arrow").unlink()
