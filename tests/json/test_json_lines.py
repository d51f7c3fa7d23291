"""JSON Lines in and out, against Python's own json module."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from json_support import lines, read, refusal

ROWS = [{"id": 1, "name": "a, {b}"}, {"id": 2, "name": 'c"\\'}, {"id": 3, "name": None}]
CLEAN = lines(*ROWS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n \n" + CLEAN.replace("\n", "\n\n\t\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ""),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2) + "\n",
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        lines(ROWS[0], {"NAME": ROWS[1]["name"], "Id": 2}, {"id": 3}),
    ],
)
def test_layouts_give_the_same_rows(rabbet, content):
    assert read(rabbet, content).to_pylist() == ROWS


def test_numbers_lose_nothing(rabbet):
    table = read(
        rabbet,
        '{"id":1234567890123456789012345,"price":19.99,"fine":0.12345678901234567890123,'
        '"code":"007","digits":"12","big":1e300,"n":-9223372036854775808}\n'
        '{"id":2,"price":5,"fine":1,"code":"8","digits":"13","big":NaN,"n":0}\n',
    )
    assert table.to_pylist()[0] == {
        "id": "1234567890123456789012345",
        "price": Decimal("19.99"),
        "fine": Decimal("0.12345678901234567890123"),
        "code": "007",
        "digits": "12",
        "big": 1e300,
        "n": -(2**63),
    }


def test_strings_may_be_dates_and_times(rabbet):
    row = {"day": "2020-06-14", "at": "2020-06-14T08:30:00+02:00", "yes": True, "no": "false"}
    assert read(rabbet, lines(row)).to_pylist() == [
        row | {"day": date(2020, 6, 14), "at": datetime(2020, 6, 14, 6, 30, tzinfo=UTC)}
    ]


def test_nested_values(rabbet):
    table = read(
        rabbet,
        lines(
            {"tags": ["a"], "home": {"zip": "00501"}, "odd": [1, 2], "mix": [1, {"a": None}]},
            {"tags": [], "home": {"at": [{"x": 1}, None]}, "odd": "x", "mix": []},
            {"tags": None, "home": None, "odd": {"k": "\n"}, "empty": {}},
        ),
    )
    assert table.to_pydict() == {
        "tags": [["a"], [], None],
        "home": [{"zip": "00501", "at": None}, {"zip": None, "at": [{"x": 1}, None]}, None],
        "odd": ["[1,2]", "x", '{"k":"\\n"}'],
        "mix": [["1", '{"a":null}'], [], None],
        "empty": [None, None, "{}"],
    }


def test_a_long_value_that_repeats_is_read_each_time(rabbet):
    dice = random.Random(1)
    long = {"text": 'a "quoted" line\n' * 5, "empty": [[], {}, []], "n": [1, [2]]}
    values = [long, long, long, long | {"n": [1, [3]]}, [long], long["n"], None]
    rows = [
        {
            "first": dice.choice(values),
            "word": dice.choice(["x", "\\"]),
            "last": dice.choice(values),
        }
        for _ in range(2000)
    ]
    table = read(rabbet, lines(*rows), "--types", "first=text,last=text")
    assert table["word"].to_pylist() == [row["word"] for row in rows]
    for name in "first", "last":
        assert [v and json.loads(v) for v in table[name].to_pylist()] == [row[name] for row in rows]


@pytest.mark.parametrize("simd", ["", "scalar"])
@pytest.mark.parametrize("names", [3, 12], ids=["few patterns", "too many"])
def test_records_that_resemble_each_other(rabbet, simd, names):
    draw = random.Random(names)

    def text():
        letters = draw.choice(["ab ,:}", 'a"\\\n/', "aé北😀", "é\t"])
        return "x" + "".join(draw.choices(letters, k=draw.choice([0, 3, 30, 31, 32, 100])))

    def record():
        values = {
            "whole": draw.randrange(-9, 10 ** draw.randrange(1, 19)),
            "part": draw.randrange(-99, 999) / 8,
            "truth": draw.random() < 0.5,
            "text": text(),
            "list": [text() for _ in range(draw.randrange(3))],
        }
        values = {name: None if draw.random() < 0.1 else value for name, value in values.items()}
        some = {f"n{number}": number for number in range(names) if draw.random() < 0.7}
        return values | {"long": {"v": "v" * 70, "w": draw.random() < 0.02}} | some

    records = [record() for _ in range(3000)]
    written = [json.dumps(one, ensure_ascii=draw.random() < 0.3) for one in records]
    rabbet.write("in.jsonl", lines(*written))
    result = rabbet("convert", "in.jsonl", "--to-format", "jsonl", env={"RABBET_SIMD": simd})
    nulls = dict.fromkeys(f"n{number}" for number in range(names))
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        nulls | one for one in records
    ]


def test_maps_and_deep_values_become_json_text(rabbet):
    deep = json.loads("[" * 100 + "]" * 100)
    table = read(rabbet, lines(*({"map": {f"k{n}": n}, "deep": deep} for n in range(300))))
    assert table["map"][299].as_py() == '{"k299":299}'
    assert str(table["deep"][0].as_py()).replace("'", "") == str(deep)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"a":1', "closing bracket"),
        (b'{"a":"x}', "not closed"),
        (b'{"a":1,}', "last member"),
        (b"# note", "start with {"),
        (b'{"a":01}', "no number"),
        (b'{"a":1.}', "no number"),
        (b'{"a":tru}', "no number"),
        (b'{"a":1.2.3}', "no number"),
        (b'{"a":-}', "no number"),
        (b'{"a":1e}', "no number"),
        (b'{"a":nullx}', "no number"),
        (b'{"a":"x\ty"}', "control character"),
        (b'{"a":"' + b"x" * 70 + b'\xc3"}', "--encoding"),
        (b'{"a":1} "', "not closed"),
        (b"{'a':1}", "double quotes"),
        (b'{"a":1 "b":2}', "comma"),
        (b'{"a":[1}}', "bracket"),
        (b'{"a":"\\q"}', "escape"),
        (b'{"a":"\\ud800"}', "surrogate"),
        (b'{"a":"\xe9"}', "--encoding"),
        (b'{"a":1,"A":2}', "twice"),
        (b"[1,2]", "no JSON object"),
        (b"7", "no JSON object"),
        (b'{"a":' + b"[" * 100000, "256"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_refused_with_its_line(rabbet, bad, cause):
    good = b'{"a":1}\n' * 30
    message = refusal(rabbet, good + b"\n" + bad + b"\n" + good)
    assert "in.jsonl, line 32" in message
    assert cause in message


def test_a_value_that_does_not_fit_is_named(rabbet):
    message = refusal(rabbet, lines({"a": 1}, {"a": "x"}), "--types", "a=int32")
    assert all(part in message for part in ("line 2", "column a", '"x"'))


def test_a_nul_in_a_name_is_refused(rabbet):
    assert "line 2: the name" in refusal(rabbet, lines({"a": 1}, {"a\0b": 2}))


def test_too_many_names_are_refused(rabbet):
    assert "16384" in refusal(rabbet, lines({f"k{n}": n for n in range(17000)}))


def test_rows_that_each_have_other_names(rabbet):
    table = read(rabbet, lines(*({"id": n, f"k{n % 700}": n} for n in range(4000))))
    assert table["id"].to_pylist() == list(range(4000))
    assert table["k5"].drop_null().to_pylist() == list(range(5, 4000, 700))


def random_rows(count):
    rng = random.Random(1)
    letters = 'ab "\\/\n\t\x00é漢😀{}[],:'
    return [
        {
            "id": n,
            "text": "x" + "".join(rng.choices(letters, k=rng.randrange(30))),
            "a name of more than 16 bytes": rng.choice([None, rng.randrange(-(10**18), 10**18)]),
            "list": rng.choice([None, [], [n, None]]),
        }
        for n in range(count)
    ]


@pytest.mark.parametrize(("threads", "as_array"), [(1, False), (7, False), (2, True)])
def test_many_parts_there_and_back(rabbet, threads, as_array):
    rows = random_rows(30000)
    written = [json.dumps(row, ensure_ascii=bool(row["id"] % 2)) for row in rows]
    rabbet.write("in.json", f"[{','.join(written)}]" if as_array else lines(*written))
    rabbet("convert", "in.json", "-o", "out.jsonl", "--threads", threads)
    with open(rabbet.folder / "out.jsonl", encoding="utf-8") as out:
        assert [json.loads(line) for line in out] == rows


@pytest.mark.parametrize(
    ("last", "column", "kind"),
    [
        ({"a": "x"}, "a", pa.string()),
        ({"a": [1]}, "a", pa.string()),
        ({"a": 1.5}, "a", pa.decimal128(18, 1)),
        ({"b": True}, "b", pa.bool_()),
    ],
)
def test_the_last_record_counts_for_the_types(rabbet, last, column, kind):
    table = read(rabbet, lines({"a": 1, "pad": "x" * 100}) * 30000 + lines(last))
    assert table.num_rows == 30001
    assert table[column].type == kind
    assert table[column][-1].is_valid


def test_every_type_is_written_as_json(rabbet):
    table = pa.table(
        {
            'a"b': [Decimal("12345678901234567890.10"), None],
            "day": [date(2020, 6, 14), None],
            "real": [0.1, None],
            "nest": [{"k": ["\n"]}, None],
        }
    )
    with pa.ipc.new_file(rabbet.folder / "in.arrow", table.schema) as file:
        file.write_table(table)
    assert rabbet("convert", "in.arrow", "--to-format", "jsonl").out == (
        '{"a\\"b":12345678901234567890.10,"day":"2020-06-14","real":0.1,"nest":{"k":["\\n"]}}\n'
        '{"a\\"b":null,"day":null,"real":null,"nest":null}\n'
    )
