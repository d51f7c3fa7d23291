"""Maxwell, Debezium and Canal events, through to the table that they leave."""

import base64
import csv
import hashlib
import json
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from json_support import lines, read, refusal
from support import REFUSED, parse_csv

UNAVAILABLE = "__debezium_unavailable_value"


def maxwell(kind, data, table="t", **more):
    return {"database": "d", "table": table, "type": kind, "ts": 1, "data": data} | more


def debezium(op, after=None, before=None, **source):
    return {
        "before": before,
        "after": after,
        "source": {"db": "d", "table": "t"} | source,
        "op": op,
    }


def with_schema(event, **fields):
    row = {"type": "struct", "fields": [{"field": name} | kind for name, kind in fields.items()]}
    envelope = [row | {"field": "before"}, row | {"field": "after"}]
    return {"schema": {"type": "struct", "fields": envelope}, "payload": event}


def canal(kind, data, old=None, **types):
    event = {"data": data, "database": "d", "es": 1000, "isDdl": data is None, "old": old}
    return event | {"mysqlType": types or None, "table": "t", "type": kind}


def unscaled(number):
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def merge(rabbet, events, *options, day=1, status=0, env=None):
    rabbet.write("in.jsonl", lines(*events))
    dated = ["--date", f"2020-01-{day:02}"] if day else []
    return rabbet("merge", "wh/t", "in.jsonl", *dated, *options, status=status, env=env)


def current(rabbet, *names):
    out = rabbet("export", "wh/t", "--current", "--to-format", "jsonl").out
    rows = [json.loads(line, parse_float=Decimal) for line in out.splitlines()]
    return sorted(tuple(row[name] for name in names) for row in rows)


# Captured streams


def comparable(rows, names):
    def value(name, text):
        if name == "weight":
            return pa.scalar(float(text), pa.float32())
        return bytes.fromhex(text[2:]).decode() if text.startswith("\\x") else text

    return sorted(([value(name, row[name]) for name in names] for row in rows), key=str)


def assert_table(rabbet, expected):
    with open(expected, newline="") as file:
        wanted = list(csv.DictReader(file))
    rows = rabbet("export", "wh/t", "--current").rows
    assert comparable(rows, wanted[0]) == comparable(wanted, wanted[0])


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        ("maxwell-data", "maxwell-canal"),
        ("canal-data", "maxwell-canal"),
        ("debezium-data-schema-include", "debezium"),
        ("debezium-data-schema-exclude", "debezium"),
        ("debezium-postgres-data-schema-include", "debezium"),
        ("debezium-postgres-data-schema-exclude", "debezium"),
    ],
)
@pytest.mark.parametrize("how", ["at once", "by event time", "an event a day"])
def test_flink_streams(rabbet, shared_data, stream, expected, how):
    folder = shared_data / "cdc" / "flink"
    source = folder / f"{stream}.txt"
    if how == "an event a day":
        for day, event in enumerate(source.read_text().splitlines(), 1):
            merge(rabbet, [event], "--key", "id", day=day)
    else:
        when = ["--date", "2020-01-01"] if how == "at once" else ["--event-time", "_ts"]
        rabbet("merge", "wh/t", source, "--key", "id", *when)
    assert_table(rabbet, folder / f"expected-{expected}.csv")


def test_a_delete_without_a_key_is_refused(rabbet, shared_data):
    source = shared_data / "cdc" / "flink" / "debezium-postgres-data-replica-identity.txt"
    message = rabbet("merge", "wh/t", source, "--key", "id", "--keep", "latest", status=REFUSED).err
    assert "line 16" in message
    assert "no key" in message


@pytest.mark.parametrize(
    ("dialect", "options", "expected"),
    [
        ("maxwell", ["--key", "id"], "maxwell-debezium"),
        ("debezium", ["--key", "id"], "maxwell-debezium"),
        (
            "canal",
            ["--key", "pt,_id", "--source-table", "schema_evolution_1,schema_evolution_2"],
            "canal",
        ),
    ],
)
@pytest.mark.parametrize("at_once", [True, False])
def test_paimon_schema_changes(rabbet, shared_data, dialect, options, expected, at_once):
    folder = shared_data / "cdc" / "paimon"
    files = sorted(folder.glob(f"{dialect}-evolution-*.jsonl"))
    for day, inputs in enumerate([files] if at_once else [[file] for file in files], 1):
        rabbet("merge", "wh/t", *inputs, "--format", dialect, "--date", f"2020-01-0{day}", *options)
    assert_table(rabbet, folder / f"expected-{expected}-evolution.csv")


@pytest.mark.parametrize("dialect", ["canal", "debezium"])
def test_every_mysql_type(rabbet, shared_data, dialect):
    content = (shared_data / "cdc" / "paimon" / f"{dialect}-alltype.jsonl").read_text()
    row = read(rabbet, content).to_pylist()[0]
    zoned = datetime(2023, 3, 23, 22, 0, 10, 123456, UTC)
    expected = {
        "_numeric": Decimal("12345.110"),
        "_fixed": Decimal("123456789876543212345678987654321.11"),
        "_bigint_unsigned": 20000000000,
        "_date": date(2023, 3, 23),
        "_datetime": datetime(2023, 3, 23, 14, 30, 5),
        "_datetime3": datetime(2023, 3, 23, 14, 30, 5, 123000),
        "_datetime6": datetime(2023, 3, 23, 14, 30, 5, 123456),
        "_timestamp": zoned if dialect == "debezium" else datetime(2023, 3, 23, 15, 0, 10, 123456),
        "_time": time(10, 13, 23),
        "_year": 2023,
        "_varbin": b"more bytes",
        "_json": '{"a": "b"}',
        "_enum": "value1",
        "_set": "a,b",
    }
    assert {name: row[name] for name in expected} == expected
    if dialect == "canal":
        assert row["_point"].endswith(b"\xf0?")
    else:
        assert row["_big_decimal"] == Decimal("2222222222222222300000001111.1234567890")
    rabbet("merge", "wh/t", "in.jsonl", "--key", "_id", "--date", "2020-01-01")
    assert rabbet.json("merge", "wh/t", "in.jsonl", "--date", "2020-01-02")["versioned"] == 0


@pytest.mark.parametrize(
    ("stream", "table", "names", "expected"),
    [
        ("test_1j", "test_table", ["id"], []),
        (
            "test_minimal",
            "test_table",
            ["id", "a", "b"],
            [(1, "avalue", None), (2, "avalue3", "bvalue2")],
        ),
        ("test_minimal", "test.test_table_2", ["i1", "i2", "i3"], [(555, 777, 444)]),
        (
            "bootstrap-multiple-row",
            "shard_1.minimal",
            ["text_field"],
            [("bonjour",), ("goeiedag",), ("hello",)],
        ),
        ("test_bignum", "test_long", ["long_field"], [("18446744073709551615",)]),
    ],
)
@pytest.mark.parametrize("at_once", [True, False])
def test_maxwells_own_streams(rabbet, shared_data, stream, table, names, expected, at_once):
    events = (shared_data / "cdc" / "maxwell" / f"{stream}.jsonl").read_text().splitlines()
    own = [event for event in events if f'"{table.split(".")[-1]}",' in event]
    for day, batch in enumerate([events] if at_once else [[event] for event in own], 1):
        merge(rabbet, batch, "--key", "id", "--source-table", table, day=day)
    assert current(rabbet, *names) == expected


def test_maxwells_times(rabbet, shared_data):
    table = read(rabbet, (shared_data / "cdc" / "maxwell" / "test_time.jsonl").read_text())
    assert table["dt"].to_pylist() == [
        datetime(1, 1, 1),
        datetime(2012, 1, 1, 22, 32, 34, 222222),
        datetime(2000, 1, 1, 1, 0, 0, 999999),
        datetime(1950, 1, 1, 1, 0, 0, 999999),
    ]
    assert table["t"][1].as_py() == time(12, 23, 33, 123456)


# Operations


@pytest.mark.parametrize(
    "move",
    [
        [maxwell("update", {"shop": 1, "id": 11, "v": "a"}, old={"id": 10})],
        [
            debezium("d", before={"shop": 1, "id": 10}),
            None,
            debezium("c", {"shop": 1, "id": 11, "v": "a"}),
        ],
        [debezium("u", {"shop": 1, "id": 11, "v": "a"}, {"shop": 1, "id": 10, "v": "a"})],
        [
            canal(
                "UPDATE",
                [{"shop": "1", "id": "11", "v": "a"}, {"shop": "1", "id": "12", "v": "b"}],
                [{"id": "10"}, {"id": "12"}],
            )
        ],
    ],
)
def test_a_key_change_is_a_delete_and_an_insert(rabbet, move):
    rabbet.write("in.csv", "shop,id,v\n1,10,a\n1,12,b\n")
    rabbet("merge", "wh/t", "in.csv", "--key", "shop,id", "--date", "2020-01-01")
    merge(rabbet, move, day=2)
    assert current(rabbet, "id", "v", "version") == [(11, "a", 1), (12, "b", 1)]


@pytest.mark.parametrize(
    "event",
    [
        lambda op, row, old: maxwell(op, row, old=old),
        lambda op, row, old: debezium(op[0].replace("i", "c"), row, old),
        lambda op, row, old: canal(op.upper(), [row, row], [old, old]),
    ],
    ids=["maxwell", "debezium", "canal"],
)
def test_events_of_one_pattern_keep_their_own_operation_and_key(rabbet, event):
    rows = [{"id": number, "v": f"v{number}"} for number in range(60)]
    events = [event("insert", row, row) for row in rows]
    for row in rows:
        changed = [row | {"v": "new"}, row | {"id": row["id"] + 100}, row][row["id"] % 3]
        events.append(event("delete" if changed is row else "update", changed, row))
    merge(rabbet, events, "--key", "id")
    assert current(rabbet, "id", "v") == [(number, "new") for number in range(0, 60, 3)] + [
        (number + 100, f"v{number}") for number in range(1, 60, 3)
    ]


@pytest.mark.parametrize(
    "placeholder",
    [
        UNAVAILABLE,
        base64.b64encode(UNAVAILABLE.encode()).decode(),
        [UNAVAILABLE],
        list(UNAVAILABLE.encode()),
        [str(uuid.UUID(bytes=hashlib.md5(UNAVAILABLE.encode()).digest(), version=3))],
    ],
)
@pytest.mark.parametrize("at_once", [True, False])
def test_an_unavailable_value_stays(rabbet, placeholder, at_once):
    events = [
        debezium("c", {"id": 1, "qty": 1, "note": "long", "tag": "x"}),
        debezium("u", {"id": 1, "qty": 2, "note": placeholder, "tag": None}),
    ]
    for day, batch in enumerate([events] if at_once else [events[:1], events[1:]], 1):
        merge(rabbet, batch, "--key", "id", day=day)
    assert current(rabbet, "qty", "note", "tag") == [(2, "long", None)]


@pytest.mark.parametrize(
    "how",
    [["--date", "2020-01-01"], ["--event-time", "_ts"], ["--order-by", "_ts", "--keep", "latest"]],
)
def test_the_last_event_of_a_second_wins(rabbet, how):
    events = [maxwell("update", {"id": 1, "v": v}) for v in "cab"]
    merge(rabbet, events, "--key", "id", *how, day=None)
    assert current(rabbet, "v") == [("b",)]
    assert not any(name.startswith("_") for name in rabbet("export", "wh/t").rows[0])


@pytest.mark.parametrize("time_column", ["_ts", "at"])
def test_a_delete_closes_at_the_envelopes_time_in_any_zone(rabbet, time_column):
    nine = int(datetime(2020, 6, 14, 9, tzinfo=UTC).timestamp())
    row = {"id": 1, "at": "2020-06-14 08:00:00"}
    events = [maxwell("insert", row, ts=nine - 3600), maxwell("delete", row, ts=nine)]
    options = ["--key", "id", "--event-time", time_column]
    merge(rabbet, events, *options, day=None, env={"TZ": "America/Los_Angeles"})
    (version,) = rabbet("export", "wh/t").rows
    assert (version["valid_from"][:19], version["valid_to"][:19]) == (
        "2020-06-14 08:00:00",
        "2020-06-14 09:00:00",
    )


def test_a_delete_is_never_stale_by_its_old_row(rabbet):
    merge(rabbet, [maxwell("insert", {"id": 1, "seq": 9})], "--key", "id", "--order-by", "seq")
    merge(rabbet, [maxwell("delete", {"id": 1, "seq": 3})], day=2)
    assert current(rabbet, "id") == []


@pytest.mark.parametrize(
    ("insert", "truncate"),
    [
        (lambda key: debezium("c", {"id": key}), debezium("t")),
        (lambda key: canal("INSERT", [{"id": str(key)}], key="int"), canal("TRUNCATE", None)),
    ],
)
def test_a_truncate_is_a_mass_deletion(rabbet, insert, truncate):
    merge(rabbet, [insert(key) for key in range(100)], "--key", "id")
    events = [insert(200), truncate, insert(5), insert(300)]
    assert "--allow-mass-delete" in merge(rabbet, events, day=2, status=REFUSED).err
    merge(rabbet, events, "--allow-mass-delete", day=2)
    assert current(rabbet, "id") == [(5,), (300,)]
    merge(rabbet, [truncate], "--allow-mass-delete", day=3)
    assert current(rabbet, "id") == []


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ({"position": "m.999999:90000"}, {"position": "m.1000000:4"}),
        ({"position": "m.01:900", "xoffset": 70}, {"position": "m.01:900"}),
        ({"file": "b.01", "pos": 99, "row": 10}, {"file": "b.01", "pos": 100, "row": 0}),
        ({"file": "b.01", "pos": 99, "row": 9}, {"file": "b.01", "pos": 99, "row": 10}),
        ({"sequence": '[null,"900"]'}, {"sequence": '["1000","800"]'}),
        ({"sequence": '["5","99"]'}, {"sequence": '["5","100"]'}),
        ({"lsn": 99}, {"lsn": 100}),
        ({"commit_lsn": "00000027:000007f8:0005"}, {"commit_lsn": "00000027:00000a00:0001"}),
    ],
)
def test_positions_order_numerically(rabbet, earlier, later):
    def event(v, position):
        row = {"id": 1, "v": v}
        return (
            maxwell("update", row, **position)
            if "position" in position
            else debezium("u", row, **position)
        )

    options = ["--key", "id", "--order-by", "_position"]
    merge(rabbet, [event("later", later), event("earlier", earlier)], *options)
    merge(rabbet, [event("earlier", earlier)], day=2)
    assert current(rabbet, "v") == [("later",)]


def test_expressions_see_the_envelope(rabbet):
    events = [
        maxwell("insert", {"id": 1}, "a"),
        maxwell("update", {"id": 2}, "b"),
        maxwell("delete", {"id": 1}, "a"),
    ]
    options = ["--source-table", "a,d.b", "--set", "origin=_table", "--where", "_op <> 'delete'"]
    merge(rabbet, events, "--key", "id", *options)
    assert current(rabbet, "id", "origin") == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    "events",
    [
        [
            {"type": "database-create", "database": "d"},
            {"type": "table-alter", "database": "d", "table": "other", "old": {"columns": []}},
            maxwell("bootstrap-start", {}),
            maxwell("bootstrap-insert", {"id": 1}),
        ],
        [
            None,
            {"schema": None, "payload": None},
            {"ts_ms": 5},
            {"status": "BEGIN", "id": "7", "event_count": None},
            {"source": {}, "ddl": "create table x"},
            {"op": "m", "source": {}, "message": {}},
            debezium("r", {"id": 1}),
        ],
        [
            canal("CREATE", None),
            canal("QUERY", None) | {"isDdl": False},
            canal("INSERT", [{"id": "1"}]),
        ],
    ],
)
def test_events_that_change_no_row_are_skipped(rabbet, events):
    assert read(rabbet, lines(*events)).to_pylist() == [{"id": 1}]


def test_several_tables_need_a_choice(rabbet):
    content = lines(maxwell("insert", {"id": 1}, "a")) * 40000 + lines(
        maxwell("insert", {"x": 2}, "b")
    )
    for options in ([], ["--source-table", "c"]):
        message = refusal(rabbet, content, "-o", "out.csv", *options)
        assert all(part in message for part in ("--source-table", "d.a", "d.b"))
    assert read(rabbet, content, "--source-table", "d.b").to_pylist() == [{"x": 2}]


def test_a_quiet_day_of_a_known_table_is_a_warning(rabbet):
    merge(rabbet, [maxwell("insert", {"id": 1, "v": "a"})], "--key", "id")
    quiet = merge(rabbet, [maxwell("insert", {"x": 1}, "other")], "--source-table", "t", day=2)
    assert "d.other" in quiet.err
    merge(rabbet, [], "--format", "maxwell", day=3)
    assert current(rabbet, "v", "version") == [("a", 1)]


def test_a_late_minimal_image_in_a_long_stream(rabbet):
    events = [maxwell("insert", {"id": key, "a": "x", "b": "y"}) for key in range(30000)]
    merge(rabbet, [*events, maxwell("update", {"id": 0, "b": "z"})], "--key", "id")
    assert current(rabbet, "id", "a", "b")[:2] == [(0, "x", "z"), (1, "x", "y")]


def test_events_are_never_taken_for_rows_unless_asked(rabbet):
    content = lines({"id": 1}, maxwell("insert", {"id": 1}))
    assert "line 1" in refusal(rabbet, content)
    assert "data" in read(rabbet, content, "--format", "jsonl").column_names
    assert "no Debezium event" in refusal(rabbet, content, "--format", "debezium")
    plain = [{"type": "insert", "op": "c", "data": "text", "table": "x"}]
    assert read(rabbet, lines(*plain)).to_pylist() == plain


def test_bad_events_can_be_rejected_and_secrets_stay_out(rabbet):
    options = ["--key", "id", "--set", "born=md5(born)", "--drop", "pin", "--rejects", "bad.csv"]
    good = {"id": 1, "born": "1980-01-01", "pin": 1, "n": 1}
    events = [
        debezium("c", good),
        '{"after": {"pin": "secret"',
        debezium("d"),
        debezium("u", {"n": 2}),
        debezium("c", good | {"id": 2, "n": "x", "pin": "secret"}),
        debezium("c", good | {"id": 3, "born": "secret"}),
        debezium("c", good | {"id": 4}),
    ]
    merge(rabbet, events, *options, "--types", "n=int32,born=date")
    rejects = (rabbet.folder / "bad.csv").read_text()
    assert [row["line"] for row in parse_csv(rejects)] == ["2", "3", "4", "5", "6"]
    assert "secret" not in rejects
    assert current(rabbet, "id") == [(1,), (4,)]


# Values


def test_maxwell_values(rabbet):
    content = lines(
        maxwell("insert", {"at": "0000-00-00 00:00:00", "tags": [], "blob": "AP8=", "price": 0}),
        json.dumps(
            maxwell(
                "insert", {"at": "2020-06-14 08:30:00", "tags": ["a"], "blob": None, "price": 7}
            )
        ).replace("7}", "12345678901234567890.12}"),
    )
    assert read(rabbet, content, "--types", "blob=binary").to_pydict() == {
        "at": [None, datetime(2020, 6, 14, 8, 30)],
        "tags": [[], ["a"]],
        "blob": [b"\x00\xff", None],
        "price": [0, Decimal("12345678901234567890.12")],
    }


def test_canal_values_follow_their_mysql_types(rabbet):
    row = {"zip": "501", "big": str(2**64 - 1), "day": "0000-00-00", "e": "2", "none": None}
    types = {"zip": "varchar(5)", "big": "bigint(20) unsigned", "day": "date"}
    event = canal("INSERT", [row], e="enum('a','it''s')", none="decimal(5,2)", **types)
    table = read(rabbet, lines(event))
    assert table.to_pylist() == [row | {"big": 2**64 - 1, "day": None, "e": "it's"}]
    assert table["none"].type == pa.decimal128(5, 2)


def test_debezium_values_follow_their_schema(rabbet):
    day = {"type": "int32", "name": "io.debezium.time.Date"}
    fields = {
        "price": {
            "type": "bytes",
            "name": "org.apache.kafka.connect.data.Decimal",
            "parameters": {"scale": "2"},
        },
        "free": {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        "at": {"type": "int64", "name": "io.debezium.time.NanoTimestamp"},
        "days": {"type": "array", "items": day},
        "text": {"type": "string"},
    }
    row = {
        "price": unscaled(-(10**30) - 1),
        "free": {"scale": 3, "value": unscaled(1500)},
        "at": -1000,
        "days": [-1, None],
        "text": "2020-06-14",
    }
    assert read(rabbet, lines(with_schema(debezium("c", row), **fields))).to_pylist() == [
        {
            "price": Decimal("-10000000000000000000000000000.01"),
            "free": Decimal("1.5"),
            "at": datetime(1969, 12, 31, 23, 59, 59, 999999),
            "days": [date(1969, 12, 31), None],
            "text": "2020-06-14",
        }
    ]
    broken = with_schema(debezium("c", row | {"price": "?"}), **fields)
    assert "column price" in refusal(rabbet, lines(broken))


@pytest.mark.parametrize(
    "event",
    [
        lambda raw: with_schema(
            debezium("c", {"v": base64.b64encode(raw).decode()}), v={"type": "bytes"}
        ),
        lambda raw: canal("INSERT", [{"v": raw.decode("latin-1")}], v="blob"),
    ],
    ids=["debezium", "canal"],
)
def test_bytes_are_text_only_if_they_are_utf8(rabbet, event):
    good = event("é".encode())
    assert read(rabbet, lines(good), "--types", "v=text")["v"].to_pylist() == ["é"]
    message = refusal(rabbet, lines(good, event(b"\xff")), "--types", "v=text")
    assert "line 2" in message
    assert "column v: the event's bytes are not UTF-8" in message


def test_debezium_without_a_schema_needs_to_be_told(rabbet):
    row = {"id": 1, "day": 19439, "at": 1679581805123, "price": unscaled(1999), "digits": "1234"}
    content = lines(debezium("c", row))
    assert read(rabbet, content).to_pylist() == [row]
    assert "timestamp(ms)" in refusal(rabbet, content, "--types", "at=timestamp")
    types = "day=date,at=timestamp(ms),price=decimal(10,2),digits=decimal(10,0)"
    at = datetime(2023, 3, 23, 14, 30, 5, 123000)
    typed = {"id": 1, "day": date(2023, 3, 23), "at": at, "price": Decimal("19.99"), "digits": 1234}
    assert read(rabbet, content, "--types", types).to_pylist() == [typed]

    merge(rabbet, [debezium("c", row)], "--key", "id", "--types", types)
    micros = debezium("u", row | {"at": row["at"] * 1000})
    assert "column at" in merge(rabbet, [micros], day=2, status=REFUSED).err
    merge(rabbet, [micros], "--types", "at=timestamp(us)", day=2)
    assert current(rabbet, "day", "price", "version") == [("2023-03-23", Decimal("19.99"), 1)]


def debezium_column(values, kind, name, **more):
    field = {"type": kind, "name": name} | more
    return lines(*(with_schema(debezium("c", {"v": value}), v=field) for value in values))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("IsoDate", "2023-11-21Z", date(2023, 11, 21)),
        ("IsoTime", "08:30:00.25Z", time(8, 30, 0, 250000)),
        ("IsoTimestamp", "2023-11-21T08:30:00Z", datetime(2023, 11, 21, 8, 30)),
        ("ZonedTimestamp", "2023-11-21T08:30:00Z", datetime(2023, 11, 21, 8, 30, tzinfo=UTC)),
    ],
)
def test_debezium_times_as_strings(rabbet, name, text, value):
    content = debezium_column([text], "string", f"io.debezium.time.{name}")
    assert read(rabbet, content)["v"].to_pylist() == [value]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("Date", [-2147472692, -2147472691]),
        ("Timestamp", [9223372036825200000, -9223372036832400000]),
        ("MicroTimestamp", [9223372036825200000, -9223372036832400000]),
    ],
)
def test_postgres_infinity_is_named_and_can_be_kept(rabbet, name, counts):
    content = debezium_column(counts, "int64", f"io.debezium.time.{name}")
    assert '"infinity"' in refusal(rabbet, content)
    assert read(rabbet, content, "--null", "infinity,-infinity")["v"].to_pylist() == [None, None]
    assert read(rabbet, content, "--types", "v=text")["v"].to_pylist() == ["infinity", "-infinity"]


def test_a_mysql_time_beyond_a_day_can_be_text(rabbet):
    content = debezium_column([3020399000000, -1500000], "int64", "io.debezium.time.MicroTime")
    assert "v=text" in refusal(rabbet, content)
    texts = read(rabbet, content, "--types", "v=text")["v"].to_pylist()
    assert texts == ["838:59:59", "-00:00:01.5"]


@pytest.mark.parametrize(
    ("scale", "number", "text"),
    [
        (30, -1234567890125 * 10**29, "-123456789012.5"),
        (30, 15 * 10**37, "150000000"),
        (-3, 12, "12000"),
    ],
)
def test_a_long_or_scaled_debezium_decimal_can_be_read(rabbet, scale, number, text):
    name = "org.apache.kafka.connect.data.Decimal"
    content = debezium_column([unscaled(number)], "bytes", name, parameters={"scale": str(scale)})
    assert read(rabbet, content, "--types", "v=decimal(20,2)")["v"].to_pylist() == [Decimal(text)]


def test_numbers_as_java_prints_them(rabbet):
    event = json.dumps(maxwell("insert", {"price": 1, "ratio": 2}))
    content = lines(
        event.replace('1, "ratio": 2', '0E-8, "ratio": 1.0E10'),
        event.replace('1, "ratio": 2', '1.50000000, "ratio": 1.0E-300'),
    )
    assert read(rabbet, content).to_pydict() == {
        "price": [Decimal(0), Decimal("1.5")],
        "ratio": [1e10, 1e-300],
    }
    content = debezium_column(["-Infinity", 1.5], "double", None)
    assert read(rabbet, content)["v"].to_pylist() == [float("-inf"), 1.5]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"id": 1, "__deleted": "true"}, "--delete-when"),
        ({"schema": {}, "payload": {"id": 1, "__op": "d"}}, "flattened"),
        (debezium("c", '{"_id": 1}'), "MongoDB"),
        ({"table": "t", "type": "insert", "encrypted": {"iv": "", "bytes": ""}}, "encrypted"),
        (canal("DELETE", None) | {"isDdl": False, "sql": "delete from t"}, "binlog_format"),
    ],
)
def test_events_without_a_plain_row_name_their_cause(rabbet, event, cause):
    assert cause in refusal(rabbet, lines(event))


def test_flattened_events_merge_as_the_message_says(rabbet):
    rows = [{"id": id_, "__deleted": gone} for id_, gone in [(1, "false"), (2, "false")]]
    options = ["--key", "id", "--format", "jsonl", "--delete-when", "__deleted = 'true'"]
    merge(rabbet, rows, *options)
    merge(rabbet, [{"id": 1, "__deleted": "true"}], *options, day=2)
    assert current(rabbet, "id") == [(2,)]


def test_heartbeats_alone_are_no_rows(rabbet):
    marker = {"status": "END", "id": "571", "event_count": 0}
    assert read(rabbet, lines({"ts_ms": 1}, marker)).num_rows == 0
