"""Text that meets keys and the types of a stored table."""

import gzip
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support import FAILED, REFUSED, parse_csv
from text_support import mentions, write_arrow


def create(rabbet, value, kind=None):
    write_arrow(rabbet, "first.arrow", pa.table({"id": [1], "v": pa.array([value], kind)}))
    rabbet("merge", "wh/t", "first.arrow", "--key", "id", "--keep", "latest")


def load(rabbet, content, *options, **settings):
    rabbet.write("in.csv", content)
    return rabbet("merge", "wh/t", "in.csv", *options, **settings)


def stored(rabbet, column="v"):
    rabbet("export", "wh/t", "-o", "out.arrow")
    table = pa.ipc.open_file((rabbet.folder / "out.arrow").read_bytes()).read_all()
    return table.sort_by("sk")[column]


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["0", "-0"], ["0", "-0"]),
        (["1000", "1e+03"], ["1000", "1e+03"]),
        (["1.10", "1.25"], ["1.10", "1.25"]),
        (["true", "TRUE"], ["true", "TRUE"]),
        (['"1,234"', "1234"], ["1,234", "1234"]),
        (["7", " 7 ", "8"], ["7", "8"]),
    ],
)
def test_keys_are_numbers_only_if_they_print_back(rabbet, cells, keys):
    rabbet.write("in.csv", "k,v\n" + "".join(f"{cell},x\n" for cell in cells))
    assert [row["k"] for row in rabbet("dedup", "in.csv", "--key", "k").rows] == keys


@pytest.mark.parametrize(
    ("first", "kind", "cell", "value", "final_type"),
    [
        ("a", pa.string(), "123", "123", None),
        ("a", pa.string(), "00501", "00501", None),
        ("a", pa.string(), "03/04/2020", "03/04/2020", None),
        (False, pa.bool_(), "1", True, None),
        (1.5, pa.float64(), "3.14", 3.14, None),
        (1, pa.int32(), "5.0", 5, None),
        (1, pa.int32(), '""', None, None),
        (1, pa.int32(), "5000000000", 5000000000, pa.int64()),
        (1, pa.int32(), "2.50", Decimal("2.5"), pa.decimal128(12, 2)),
        (Decimal("1.5"), pa.decimal128(4, 2), "7", Decimal(7), None),
        (Decimal("1.5"), pa.decimal128(4, 2), "123.125", Decimal("123.125"), pa.decimal128(6, 3)),
        (date.min, pa.date32(), "14 Jun 2020", date(2020, 6, 14), None),
        (date.min, pa.date32(), "2020-06-14 00:00:00", date(2020, 6, 14), None),
        (
            date.min,
            pa.date32(),
            "2020-06-14 08:30",
            datetime(2020, 6, 14, 8, 30),
            pa.timestamp("us"),
        ),
        (None, pa.null(), "4", 4, pa.int64()),
    ],
)
def test_text_takes_the_stored_type_or_a_wider_one(rabbet, first, kind, cell, value, final_type):
    create(rabbet, first, kind)
    load(rabbet, f" V ,ID\n{cell},2\n")
    column = stored(rabbet)
    widened = pa.scalar(first, kind).cast(final_type or kind).as_py()
    assert (column.type, column.to_pylist()) == (final_type or kind, [widened, value])


@pytest.mark.parametrize(
    ("first", "cell"),
    [(1, "00501"), (1, "abc"), (1, "+8613800138000"), (True, "2"), (date.min, "soon")],
)
def test_what_does_not_fit_is_refused(rabbet, first, cell):
    create(rabbet, first)
    message = load(rabbet, f"id,v\n2,\n3,{cell}\n", status=REFUSED).err
    assert mentions(message, "in.csv", "line 3", "column v", cell, "alter --type"), message
    assert stored(rabbet).to_pylist() == [first]


def test_an_inferred_key_keeps_codes_apart_across_loads(rabbet):
    load(rabbet, "k,v\n1.1,a\n", "--key", "k", "--keep", "latest")
    assert "alter --type" in load(rabbet, "k,v\n1.10,b\n", status=REFUSED).err
    rabbet("alter", "wh/t", "--type", "k=text")
    load(rabbet, "k,v\n1.10,b\n")
    assert stored(rabbet, "k").to_pylist() == ["1.1", "1.10"]


def test_a_key_that_was_saved_as_a_float_can_stay_the_same_key(rabbet):
    load(rabbet, "k,v\n1,a\n", "--key", "k", "--keep", "latest")
    assert "--types 'k=int64'" in load(rabbet, "k,v\n1.0,b\n", status=REFUSED).err
    load(rabbet, "k,v\n1.0,b\n", "--types", "k=int64")
    assert stored(rabbet, "k").to_pylist() == [1]


def test_bad_rows_go_to_rejects_with_their_lines(rabbet):
    create(rabbet, 1)
    load(rabbet, 'id,v\n2,abc\n\n3,30\n4,1,2\n5\n6,"1"x\n7,70\n', "--rejects", "bad.csv")
    assert stored(rabbet).to_pylist() == [1, 30, 70]
    rejects = parse_csv((rabbet.folder / "bad.csv").read_text())
    assert [row["id"] for row in rejects] == ["2", "4", "5", "6"]
    for row, parts in zip(
        rejects, [("2", "abc"), ("5", "ragged"), ("6", "ragged"), ("7", "quote")], strict=True
    ):
        assert mentions(" ".join(text for name, text in row.items() if name != "id"), *parts)


@pytest.mark.parametrize(("last", "status"), [("", 0), ("1,114;a\n", REFUSED)])
def test_a_ragged_row_has_no_say_in_what_is_ambiguous(rabbet, last, status):
    rows = "".join(f"{number};a\n" for number in range(2000, 42_000))
    rabbet.write("in.csv", "id;v\n" + rows + "9.99\n1.234\n" + last)
    options = ["--key", "id", "--keep", "latest", "--types", "id=decimal(9,3)"]
    result = rabbet("merge", "wh/t", "in.csv", *options, "--rejects", "bad.csv", status=status)
    if last:
        assert mentions(result.err, "line 40004", "1,114", "ambiguous")
    else:
        assert len(parse_csv((rabbet.folder / "bad.csv").read_text())) == 2


def test_ambiguity_is_not_a_bad_row(rabbet):
    create(rabbet, date.min)
    result = load(rabbet, "id,v\n2,03/04/2020\n", "--rejects", "bad.csv", status=REFUSED)
    assert "--date-format" in result.err


def test_a_masked_value_reaches_no_message(rabbet):
    options = ["--key", "id", "--keep", "latest", "--set", "v=md5(v)", "--types", "v=int64"]
    message = load(rabbet, "id,v\n1,hunter2\n", *options, status=REFUSED).err
    assert "column v" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("path", "pack"),
    [
        ("in.csv", gzip.compress),
        ("in.csv", lambda text: text.decode().encode("utf-16")),
        ("-", bytes),
    ],
)
def test_an_input_with_masked_values_is_not_copied_to_disk(rabbet, path, pack):
    content = pack(b"id,v\n1," + b"x" * 2**21 + b"\n")
    rabbet.write("in.csv", content)
    arguments = ["merge", "wh/t", path, "--key", "id", "--keep", "latest"]
    settings = {"stdin": content, "env": {"TMPDIR": "missing"}}
    assert "TMPDIR" in rabbet(*arguments, status=FAILED, **settings).err
    rabbet(*arguments, "--set", "v=md5(v)", **settings)


@pytest.mark.parametrize("content", ["", "id,v\n"])
def test_an_empty_file_changes_nothing(rabbet, content):
    create(rabbet, 1)
    load(rabbet, content)
    assert "--allow-mass-delete" in load(rabbet, content, "--snapshot", status=REFUSED).err
    assert stored(rabbet).to_pylist() == [1]
