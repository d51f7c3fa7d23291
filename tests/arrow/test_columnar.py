"""Parquet in and out and ORC in, against pyarrow, Polars and DuckDB."""

import datetime as dt
import gzip
import json
import random

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pytest

from arrow_cases import assert_same, converted, every_type, ipc_bytes, long_table
from support import REFUSED

OPEN_END = dt.datetime(9999, 12, 31, 23, 59, 59, 999999)


def in_micros_if_whole(table):
    """What rabbet makes of timestamps whose type does not tell how fine they are."""
    for index, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            micros = table[index].cast(pa.timestamp("us", field.type.tz), safe=False)
            if micros.cast(field.type).equals(table[index]):
                table = table.set_column(index, field.name, micros)
    return table


@pytest.mark.parametrize("rows", [0, 300])
def test_every_type_passes_through_parquet(rabbet, rows):
    table = every_type(rows)
    pq.write_table(table, rabbet.folder / "in.parquet", row_group_size=70, compression="zstd")
    assert_same(converted(rabbet, "in.parquet"), table)
    rabbet("convert", "in.parquet", "-o", "out.parquet")
    assert_same(converted(rabbet, "out.parquet"), table)
    ours = pq.read_table(rabbet.folder / "out.parquet")
    assert_same(ours, table)
    assert pl.read_parquet(rabbet.folder / "out.parquet").equals(pl.from_arrow(ours))
    chosen = ["d32", "d128", "day", "local", "text", "records"]
    duck = duckdb.read_parquet(str(rabbet.folder / "out.parquet")).select(*chosen)
    assert duck.fetchall() == [tuple(row.values()) for row in ours.select(chosen).to_pylist()]


@pytest.mark.parametrize("group_rows", [300_000, 70_001, 5_000, 900])
def test_row_groups_of_any_size_give_one_file_with_any_threads(rabbet, group_rows):
    table = long_table(270_003)
    pq.write_table(table, rabbet.folder / "in.parquet", row_group_size=group_rows)
    files = []
    for threads in 1, 7:
        rabbet("convert", "in.parquet", "-o", "out.parquet", "--threads", threads)
        files.append((rabbet.folder / "out.parquet").read_bytes())
    assert files[0] == files[1]
    written = pq.ParquetFile(rabbet.folder / "out.parquet")
    assert_same(written.read(), table)
    assert 4 <= written.num_row_groups <= 5


def test_a_slice_is_decoded_once_and_stays_one_batch(rabbet):
    pq.write_table(long_table(70_000), rabbet.folder / "in.parquet")
    assert [len(batch) for batch in converted(rabbet, "in.parquet").to_batches()] == [65536, 4464]


def test_the_footer_lets_readers_skip_row_groups(rabbet):
    table = long_table(150_000)
    rabbet("convert", rabbet.write("in.arrow", ipc_bytes(table)), "-o", "out.parquet")
    path = rabbet.folder / "out.parquet"
    group = pq.read_metadata(path).row_group(1)
    assert (group.column(0).statistics.min, group.column(0).statistics.max) == (65536, 131071)
    assert group.column(1).statistics.null_count == table["name"][65536:131072].null_count
    assert [group.column(i).has_dictionary_page for i in range(3)] == [False, False, True]
    assert duckdb.read_parquet(str(path)).filter("name = 'é99999'").select("id").fetchall() == [
        (99999,)
    ]
    assert pl.scan_parquet(path).filter(pl.col("id") > 149_997).collect().height == 2


@pytest.mark.parametrize(
    "texts",
    [
        ["b", None, "", "é", "b\0"],
        ["the same start 2", "the same start 10", "the same", "the same start 3"],
        ["zz", "北京", "z" * 9],
        [None],
        ["x" * 5000],
    ],
)
def test_text_statistics_are_those_of_pyarrow(rabbet, texts):
    table = pa.table({"pair": [{"a": 1, "b": 2}] * len(texts), "v": pa.array(texts, pa.string())})
    rabbet("convert", rabbet.write("in.arrow", ipc_bytes(table)), "-o", "ours.parquet")
    pq.write_table(table, rabbet.folder / "theirs.parquet")
    ours, theirs = (
        pq.read_metadata(rabbet.folder / name).row_group(0).column(2).statistics.to_dict()
        for name in ("ours.parquet", "theirs.parquet")
    )
    assert ours == theirs


def test_parquet_passes_through_a_pipe(rabbet):
    table = long_table(10)
    rabbet.write("in.arrow", ipc_bytes(table))
    piped = rabbet("convert", "in.arrow", "--to-format", "parquet").stdout
    assert_same(pq.read_table(pa.BufferReader(piped)), table)
    assert len(rabbet("convert", "-", "--format", "parquet", stdin=piped).rows) == 10


@pytest.mark.parametrize(
    ("values", "unit"),
    [([OPEN_END, None, dt.datetime(1, 1, 1)], "us"), ([-1, None, 1_600_000_000_123_456_789], "ns")],
)
def test_int96_keeps_its_range_or_its_nanoseconds(rabbet, values, unit):
    table = pa.table({"t": pa.array(values, pa.timestamp(unit))})
    pq.write_table(table, rabbet.folder / "in.parquet", use_deprecated_int96_timestamps=True)
    assert_same(converted(rabbet, "in.parquet"), table)


def test_only_the_wanted_columns_are_decoded(rabbet):
    path = rabbet.folder / "in.parquet"
    pq.write_table(long_table(1000), path, write_page_checksum=True)
    damaged = bytearray(path.read_bytes())
    damaged[pq.read_metadata(path).row_group(0).column(1).dictionary_page_offset + 100] ^= 1
    path.write_bytes(damaged)
    assert "column name" in rabbet("convert", path, status=REFUSED).err
    rabbet.write("facts.csv", "id\n7\n")
    rabbet("lookup", "facts.csv", path, "--on", "id", "--take", "kind", "-o", "out.csv")
    assert (rabbet.folder / "out.csv").read_text() == "id,kind\n7,kind 2\n"


def test_orc_stripes_and_types(rabbet):
    table = long_table(150_000)
    orc.write_table(table, rabbet.folder / "long.orc", stripe_size=1 << 19)
    assert orc.ORCFile(rabbet.folder / "long.orc").nstripes > 1
    assert_same(converted(rabbet, "long.orc", "--threads", 5), table)
    table = every_type(100).select(["flag", "i8", "d128", "day", "local", "text", "records", "map"])
    table = table.append_column("a.b", table["i8"])
    orc.write_table(table, rabbet.folder / "types.orc")
    assert_same(converted(rabbet, "types.orc"), table)


def test_orc_timestamps_keep_their_range_or_their_nanoseconds(rabbet):
    ends = [dt.datetime(2020, 6, 14, 1, 2, 3, 4)] * 70_000 + [OPEN_END, None, dt.datetime(1, 1, 1)]
    table = pa.table(
        {
            "valid_to": ends,
            "instant": pa.array(range(len(ends)), pa.timestamp("ns", "UTC")),
        }
    )
    orc.write_table(table, rabbet.folder / "in.orc")
    assert_same(converted(rabbet, "in.orc"), table)


@pytest.mark.parametrize(
    ("name", "write"), [("a.parquet", pq.write_table), ("a.orc", orc.write_table)]
)
def test_damage_never_crashes(rabbet, name, write):
    dice = random.Random(3)
    write(every_type(20).select(["flag", "i32", "text", "list"]), rabbet.folder / name)
    whole = (rabbet.folder / name).read_bytes()
    assert name in rabbet("convert", rabbet.write(name, whole[:-20]), status=REFUSED).err
    for _ in range(25):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] ^= 1 << dice.randrange(8)
        rabbet("convert", rabbet.write(name, bytes(damaged)), status=(0, REFUSED))


def test_the_public_parquet_files(rabbet, shared_data):
    paths = sorted((shared_data / "parquet").glob("*.parquet"))
    assert paths
    for path in paths:
        got = converted(rabbet, path)
        if path.stem == "int96_from_spark":
            published = path.with_suffix(".md").read_text().split("correspond to:\n```\n")[1]
            assert got["a"].cast("int64").to_pylist() == json.loads(
                f"[{published.splitlines()[0]}]"
            )
        else:
            assert_same(got, in_micros_if_whole(pq.read_table(path)))


def test_the_public_orc_files(rabbet, shared_data):
    paths = sorted((shared_data / "orc").glob("*.orc"))
    assert paths
    for path in paths:
        got = converted(rabbet, path)
        assert_same(got, in_micros_if_whole(orc.read_table(path)))
        if path.with_suffix(".jsn.gz").exists():
            with gzip.open(path.with_suffix(".jsn.gz")) as lines:
                published = [json.loads(line) for line in lines]
            for field in got.schema:
                if pa.types.is_integer(field.type) or pa.types.is_string(field.type):
                    assert got[field.name].to_pylist() == [row[field.name] for row in published]
