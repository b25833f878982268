import bz2
import csv
import gzip
import io
import json
import lzma
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer.corpus import fields, records, text_rows
from explorer.corpus.files import File
from explorer.corpus.rows import BadRow, Unreadable

COMPRESSORS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
TEXTS = st.text(st.sampled_from(list("ab ,;\t|\"'\\{}[]\r\n\u2028\x85\ufeffé🦊")), max_size=12)
ROWS = st.lists(st.fixed_dictionaries({"id": st.just("7"), "text": TEXTS}), min_size=1, max_size=5)


def read(name, data):
    data = data.encode() if isinstance(data, str) else data
    return list(records.read(File(name, len(data), lambda: io.BufferedReader(io.BytesIO(data)))))


def as_table(rows, separator):
    out = io.StringIO()
    writer = csv.DictWriter(out, ["id", "text"], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def as_lines(rows, end="\n", **options):
    return end.join(json.dumps(row, ensure_ascii=False, **options) for row in rows)


FORMS = [
    ("a.jsonl", as_lines),
    ("a.NDJSON", lambda rows: as_lines(rows, "\r\n\r\n")),
    ("a.json", as_lines),
    ("a.json", json.dumps),
    ("a.jsonl", lambda rows: json.dumps(rows, indent=1)),
    ("a.json", lambda rows: as_lines(rows, indent=2)),
    ("part-0", as_lines),
    ("a.csv", lambda rows: as_table(rows, ",")),
    ("a.csv", lambda rows: as_table(rows, ";")),
    ("a.tsv", lambda rows: as_table(rows, "\t")),
]


@settings(max_examples=200)
@given(ROWS, st.sampled_from(FORMS), st.sampled_from(list(COMPRESSORS)), st.booleans())
def test_every_form_gives_the_rows_that_were_saved(rows, form, packing, bom):
    name, write = form
    data = COMPRESSORS[packing](("\ufeff\r\n" * bom + write(rows)).encode())
    with patch.object(text_rows, "CHUNK", 16):
        assert [value for _, value in read(name + packing, data)] == rows


def test_a_title_above_a_table_is_named_as_the_cause():
    with pytest.raises(Unreadable, match="names only the column 'Report': remove any title"):
        read("a.csv", "Report,\n,\nid,text\n1,a\n")
    assert read("a.csv", "text,\na,\n") == [(2, {"text": "a"})]


def test_a_field_is_found_in_spite_of_a_bom_or_spaces_in_its_key():
    assert fields.texts({"\ufeffText ": "a"}, "text") == ["a"]


@settings(max_examples=200)
@given(ROWS, st.sampled_from(FORMS), st.sampled_from(list(COMPRESSORS)), st.data())
def test_damage_is_a_bad_row_or_a_refusal(rows, form, packing, data):
    name, write = form
    saved = COMPRESSORS[packing](write(rows).encode())
    cut = data.draw(st.integers(0, len(saved)))
    try:
        numbers = [row for row, _ in read(name, saved[:cut] + data.draw(st.binary(max_size=3)))]
    except Unreadable as reason:
        assert str(reason)
    else:
        assert numbers == sorted(set(numbers))


@given(ROWS, st.binary(max_size=8).filter(lambda junk: not set(junk) & set(b"\r\n")))
def test_a_bad_line_spoils_no_other(rows, junk):
    good = as_lines(rows).encode()
    found = read("a.jsonl", b"\n".join([good, b"?" + junk, good]))
    assert [row for row, value in found if isinstance(value, BadRow)] == [len(rows) + 1]
    assert [value for _, value in found if isinstance(value, dict)] == rows * 2


def test_rows_are_numbered_by_line_or_by_position():
    assert read("a.jsonl", '\n{"a": 1}\n\n[2]') == [(2, {"a": 1}), (4, [2])]
    assert read("a.jsonl", "[1]\n[2]") == [(1, [1]), (2, [2])]
    assert read("a.jsonl", '{"a": \n{"a": 1}') == [(1, BadRow("not valid JSON")), (2, {"a": 1})]
    assert read("a.json", b'[\n\n1, "\xff",\n3]') == [(1, 1), (2, BadRow("not UTF-8")), (3, 3)]
    table = read("a.csv", 'sep=;\n a ;b\n1;"x\ny"\n;\n1;2;3\n"1"x;2\n4;5\n')
    assert [row for row, _ in table] == [3, 6, 7, 8]
    assert [v for _, v in table if isinstance(v, dict)] == [
        {"a": "1", "b": "x\ny"},
        {"a": "4", "b": "5"},
    ]
    assert read("a.csv", 'a, b\n1, "x, y"') == [(2, {"a": "1", "b": "x, y"})]
    chat = [{"messages": [{"role": "user", "content": "hi"}]}]
    assert read("a.parquet", pd.DataFrame(chat).to_parquet()) == [(1, chat[0])]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.json", '[{"a": 1}, {"a"', "not valid JSON at item 2: the file is cut short"),
        ("a.json", '[{"a": 1}, {"a": "b', "cut short"),
        ("a.json", '[{"a": 1}, {"a": tr', "cut short"),
        ("a.json", '[{"a": 1}', "cut short"),
        ("a.json", '[{"a": 1}, {"a": b}]', "item 2: Expecting value"),
        ("a.json", '[{"a": 1} {"a": 1}]', "after item 1"),
        ("a.json", "[" * 100_000, "too deep"),
        ("a.jsonl.gz", gzip.compress(b"{}\n" * 99)[:-9], "unreadable"),
        ("a.jsonl.gz", b"", "0 bytes"),
        ("a.jsonl", "{}".encode("utf-16"), "UTF-16"),
        ("a.csv", "a,b".encode("utf-16"), "UTF-16"),
        ("a.csv", "text,text\n1,2", "two columns"),
        ("a.parquet", "{}", "not valid Parquet"),
        ("a.txt", "plain words", "not JSON Lines"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(name, data, words):
    with pytest.raises(Unreadable, match=words):
        read(name, data)


def test_nested_and_repeated_fields():
    record = {"a.b": "dotted", "M": [{"c": "x"}, {"c": None}, {"c": ["y", "z"]}], "e": [], "n": 1}
    for field, expected in {
        "a.b": ["dotted"],
        "m.c": ["x", "y", "z"],
        "M[*].c": ["x", "y", "z"],
        "M[2].c.1": ["z"],
        "e.c": [],
        "M.9.c": None,
        "M.d": None,
    }.items():
        assert fields.texts(record, fields.normalized(field)) == expected
    with pytest.raises(fields.NotText):
        fields.texts(record, "n")
    assert fields.text_fields(record) == ["a.b", "M.c"]
