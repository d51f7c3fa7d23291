"""Writes the seed corpus of a fuzz target: seeds.py TARGET FOLDER.

Except for Arrow and job files, a seed starts with a byte that chooses the target's options.
"""

import json
import re
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

ROOT = Path(__file__).resolve().parents[2]
CHOICES = [0, 1, 2, 5, 7, 9, 16, 32, 65]

CELLS = [
    ["1", "19.99", "2020-06-14", "1e-05", "true"],
    ["-20", '"1,234.50"', "14.06.2020", "nan", '"two\nlines ""quoted"""'],
    ["00501", "", "2020-06-14T08:30:00.123456789+08:00", "0.30000000000000004", "\\N"],
    ["7", "NA", "14 Jun 2020 8:30 PM", "-1.5E+300", '5" disk'],
    ["8", "1,5", "03/04/2020", "08:30:00", "北京\\x00"],
]


def csv_seeds() -> Iterator[bytes]:
    for choices in CHOICES:
        for separator, end, title in [(",", "\n", ""), (";", "\r\n", "A title"), ("\t", "\r", "")]:
            for row in CELLS:
                rows = [[title], list("abcde"), *[CELLS[0]] * 6, row]
                yield bytes([choices]) + end.join(map(separator.join, rows)).encode()


def arrow_seeds() -> Iterator[bytes]:
    words = ["a", None, "北京 and more than twelve bytes"]
    columns = [
        pa.array([1, None, -3], pa.int16()),
        pa.array([True, None, False]),
        pa.array([0.5, None, 2], pa.float32()),
        pa.array([Decimal("19.99"), None, 0], pa.decimal128(10, 2)),
        pa.array([Decimal("19.99"), None, 0], pa.decimal256(20, 2)),
        pa.array([date(2020, 6, 14), None, date.max], pa.date64()),
        pa.array([datetime(2020, 6, 14), None, None], pa.timestamp("ms", "UTC")),
        pa.array([time(8, 30), None, None], pa.time32("s")),
        pa.array([timedelta(1), None, None]),
        pa.nulls(3),
        *(pa.array(words, kind) for kind in (pa.string(), pa.large_binary(), pa.string_view())),
        pa.array(words).dictionary_encode(),
        pa.array([b"ab", None, b"cd"], pa.binary(2)),
        pa.array([[1, None], None, []]),
        pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)),
        pa.array([{"x": 1, "y": ["z"]}, None, {"x": None, "y": []}]),
        pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    ]
    for column in columns:
        table = pa.table({"id": [1, 2, 3], "v": column})
        for new, codec in [(pa.ipc.new_file, None), (pa.ipc.new_stream, None)] + [
            (pa.ipc.new_stream, codec) for codec in ("lz4", "zstd")
        ]:
            sink = pa.BufferOutputStream()
            options = pa.ipc.IpcWriteOptions(compression=codec)
            with new(sink, table.schema, options=options) as writer:
                writer.write_table(table, max_chunksize=2)
            yield sink.getvalue().to_pybytes()


def debezium_events(row: dict[str, object]) -> list[object]:
    typed = {"a": 1, "b": "B88=", "c": 18427, "d": 1592123400000000, "e": "x"}
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    fields = [
        {"field": "a", "type": "int32"},
        {"field": "b", "type": "bytes", **decimal},
        {"field": "c", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "d", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "e", "type": "string"},
    ]
    images = [{"field": name, "type": "struct", "fields": fields} for name in ("before", "after")]
    source = {"table": "t", "db": "d", "file": "bin.000003", "pos": 154, "row": 0, "ts_ms": 1}
    unavailable = row | {"e": "__debezium_unavailable_value"}
    return [
        {
            "schema": {"type": "struct", "fields": images},
            "payload": {"op": "c", "before": None, "after": typed, "source": source},
        },
        {"op": "u", "before": row, "after": unavailable, "source": {"sequence": '["1","2"]'}},
        {"op": "d", "before": {"a": 1}, "after": None, "source": source, "ts_ms": 2},
        None,
        {"op": "t", "source": source},
    ]


def json_seeds() -> Iterator[bytes]:
    row: dict[str, object] = {"a": 1, "b": 19.99, "c": "2020-06-14", "d": 1e-05, "e": True}
    maxwell = {"database": "d", "table": "t", "ts": 1, "position": "bin.000003:154", "xoffset": 0}
    canal = {"database": "d", "table": "t", "es": 1, "ts": 1, "isDdl": False, "pkNames": ["a"]}
    types = {"a": "int(11) unsigned", "b": "decimal(6,2)", "c": "date", "d": "float", "e": "text"}
    strings = {name: str(value) for name, value in row.items()}
    streams: list[list[object]] = [
        [row, {"a": None, "f": [1, None], "g": {"x": "\u5317\n", "y": [{"z": 1.5}]}}],
        [
            maxwell | {"type": "insert", "data": row},
            maxwell | {"type": "update", "data": row | {"c": "0000-00-00"}, "old": {"a": 2}},
            maxwell | {"type": "table-alter", "sql": "x"},
            maxwell | {"type": "delete", "data": {"a": 1, "set": ["x", "y"]}},
        ],
        [
            canal | {"type": "INSERT", "mysqlType": types, "data": [strings, strings]},
            canal | {"type": "UPDATE", "mysqlType": types, "data": [strings], "old": [{"a": "2"}]},
            canal | {"type": "TRUNCATE", "isDdl": True, "data": None},
        ],
        debezium_events(row),
        debezium_events(row)[:1],
        debezium_events(row)[1:],
    ]
    for choices in CHOICES:
        for events in streams:
            yield bytes([choices]) + "\n".join(map(json.dumps, events)).encode()
            yield bytes([choices]) + json.dumps(events, indent=1).encode()
            thrice = [json.dumps(event, separators=(",", ":")) for event in events[:2] * 3]
            yield bytes([choices]) + "\n".join(thrice).encode()


def expression_seeds() -> Iterator[bytes]:
    """Every function that the manual names, and each operator, over each type of column."""
    manual = (ROOT / "docs" / "expressions.md").read_text()
    shapes = ["{} + i * m / f % 2", "-{} DIV 3", "{} || t", "{} BETWEEN $date AND s", "{}::int8"]
    shapes += ["CASE WHEN b THEN {} ELSE n END", "{} NOT IN (1, '2', NULL) OR NOT b", "{} - d"]
    shapes += ["{} ILIKE '%a_' ESCAPE '!'", "TRY_CAST({} AS decimal(9,3)) IS DISTINCT FROM 1e-3"]
    shapes += ["{} + INTERVAL 3 MONTH > DATE '2020-06-14'"]
    for name in sorted(set(re.findall(r"`(\w+)\(", manual))):
        shapes += [f"{name}({{}}{rest})" for rest in ("", ", 2", ", 'month'", ", i, t")]
    for number, shape in enumerate(shapes):
        for column in "imtds":
            yield bytes([number % 2]) + shape.format(column).encode()


def job_seeds() -> Iterator[bytes]:
    for path in sorted((ROOT / "drivers" / "loads").glob("*.yaml")):
        yield path.read_bytes()


def snappy_seeds() -> Iterator[bytes]:
    counting = b"".join(number.to_bytes(8, "little") for number in range(200))
    for plain in b"", b"ab" * 500, counting, (ROOT / "README.md").read_bytes()[:3000]:
        yield pa.compress(plain, "snappy", asbytes=True)


def store_seeds() -> Iterator[bytes]:
    """No damage yet, with room for it."""
    for choices in range(8):
        yield bytes([choices]) + bytes(512 if choices & 1 else 6000)


def main(target: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
