"""The flat columns whose pages rabbet handles itself, in seeded files of every layout."""

import random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arrow_cases import assert_same, converted, ipc_bytes
from support import REFUSED

WHOLE = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
WHOLE += [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
DECIMALS = [pa.decimal32(9, 2), pa.decimal64(10, 0), pa.decimal64(18, 4)]
TIMES = [pa.date32(), pa.timestamp("us"), pa.timestamp("ns", "UTC"), pa.time64("us")]


def numbers(rng, rows):
    """Of some number of bits, and in some order."""
    drawn = rng.integers(0, 2**64, rows, np.uint64) >> np.uint64(rng.choice([0, *range(64)]))
    return [
        drawn,
        np.sort(drawn),
        np.repeat(drawn, rng.integers(1, 90, rows))[:rows],
        drawn[rng.integers(0, min(rows, rng.choice([1, 2, 300, 5000])), rows)],
        np.where(rng.random(rows) < 0.15, drawn[0], drawn),  # outgrows its dictionary
    ][rng.integers(5)].view(np.int64)


def random_table(seed, rows):
    rng = np.random.default_rng(seed)

    def nulls():
        holes = rng.random(rows) < rng.choice([0, 0, 0.001, 0.5, 1])
        return np.sort(holes) if rng.random() < 0.3 else holes

    def column(kind, limit=None):
        drawn = numbers(rng, rows) % limit if limit else numbers(rng, rows)
        if pa.types.is_decimal(kind):
            drawn -= limit // 2
        return pa.array(drawn.astype(f"i{kind.byte_width}"), mask=nulls()).view(kind)

    def text(pattern):
        made = [pattern.format(n) * (n % 4) for n in numbers(rng, rows).tolist()]
        return pa.array(made, pa.string(), mask=nulls())

    columns = [column(kind) for kind in WHOLE]
    columns += [column(kind, 10**kind.precision) for kind in DECIMALS]
    columns += [column(kind, 10**6) for kind in TIMES]
    columns += [pa.array(numbers(rng, rows) / 8, mask=nulls()), text("{}"), text("é the same {:x}")]
    columns.append(text("{}").cast(pa.binary()))
    return pa.table(columns, [f"c{at}" for at in range(len(columns))])


@pytest.mark.parametrize("seed", range(16))
def test_any_layout_is_read(rabbet, seed):
    dice = random.Random(seed)
    table = random_table(seed, 70_000 if seed < 2 else dice.choice([1, 9, 1025, 5000]))
    required = [field.with_nullable(table[field.name].null_count > 0) for field in table.schema]
    layout = {"use_dictionary": dice.random() < 0.5, "dictionary_pagesize_limit": 2000}
    if seed % 4 >= 2:
        texts = ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"]
        wholes = ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
        encodings = {f"c{at}": dice.choice(wholes if at < 15 else texts) for at in range(19)}
        layout = {"use_dictionary": False, "column_encoding": encodings | {"c15": wholes[1]}}
    pq.write_table(
        table.cast(pa.schema(required)),
        rabbet.folder / "in.parquet",
        compression=dice.choice(["snappy"] * 4 + ["zstd", "none"]),
        data_page_version=["1.0", "2.0"][seed % 2],
        data_page_size=dice.choice([100, 1 << 20]),
        write_batch_size=dice.choice([77, 1024]),
        write_page_checksum=dice.random() < 0.5,
        store_decimal_as_integer=True,
        **layout,
    )
    assert_same(converted(rabbet, "in.parquet"), table)


@pytest.mark.parametrize(
    ("rows", "batch_rows"), [(1, 1), (130, 7), (2000, 2000), (8193, 500), (66_000, 66_000)]
)
def test_what_is_written_is_read_by_all(rabbet, rows, batch_rows):
    table = random_table(rows, rows)
    rabbet.write("in.arrow", ipc_bytes(table, rows=batch_rows))
    rabbet("convert", "in.arrow", "-o", "out.parquet")
    path = rabbet.folder / "out.parquet"
    ours = pq.read_table(path)
    assert_same(ours, table)
    assert pl.read_parquet(path).equals(pl.from_arrow(ours))
    assert pa.table(duckdb.read_parquet(str(path))).cast(ours.schema).equals(ours)

    group = pq.read_metadata(path).row_group(0)
    reference = rabbet.folder / "theirs.parquet"
    pq.write_table(ours[: group.num_rows], reference, store_decimal_as_integer=True)
    theirs = pq.read_metadata(reference).row_group(0)
    for at in range(table.num_columns):
        assert group.column(at).to_dict()["statistics"] == theirs.column(at).to_dict()["statistics"]
    assert path.stat().st_size < 1.1 * reference.stat().st_size


def test_long_texts_end_pages_and_dictionaries(rabbet):
    dice = random.Random(1)
    texts = [dice.randbytes(size).hex() for size in [600_000, 0, 40, 700_000, 30_000]]
    table = pa.table({"v": [*texts, None, "x" * 200_000] * 3})
    rabbet("convert", rabbet.write("in.arrow", ipc_bytes(table)), "-o", "out.parquet")
    assert_same(pq.read_table(rabbet.folder / "out.parquet"), table)
    assert_same(converted(rabbet, "out.parquet"), table)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_damaged_pages_never_crash(rabbet, version):
    dice = random.Random(version)
    names = [None if row % 5 == 0 else f"name {row % 70}" for row in range(300)]
    path = rabbet.folder / "a.parquet"
    table = pa.table({"id": range(300), "name": names, "coded": names})
    pq.write_table(table, path, use_dictionary=["coded"], data_page_version=version)
    whole = path.read_bytes()
    pages_end = len(whole) - 8 - pq.read_metadata(path).serialized_size
    statuses = set()
    for _ in range(25):
        damaged = bytearray(whole)
        damaged[dice.randrange(4, pages_end)] = dice.randrange(256)
        rabbet.write("a.parquet", bytes(damaged))
        statuses.add(rabbet("convert", "a.parquet", status=(0, REFUSED)).status)
    assert REFUSED in statuses
