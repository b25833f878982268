import gzip
import io
import json

import pyarrow.parquet
import pytest

from explorer import ExplorerError
from explorer.corpus import files, subset
from tests.corpus.test_arrow_rows import CHATS, as_stream, chat_table
from tests.corpus.test_records import read
from tests.loading.test_files import written


def copied(folder, name, data, rows, target):
    (file,), out = files.find(written(folder, {name: data}) / name), io.BytesIO()
    subset.require_target(folder / target, [file])
    subset.write(out, target, [file], {file.name: rows}, "utf-8")
    return out.getvalue()


def test_lines_are_copied_byte_for_byte(tmp_path):
    data = b'\xef\xbb\xbf{"a":1.50}\r\n\r\n{oops\r\n{ "a" : "\\u00e9"}'
    expected = b'{"a":1.50}\r\n{ "a" : "\\u00e9"}\n'
    assert copied(tmp_path, "a.jsonl", data, {1, 4}, "b.jsonl") == expected
    packed = copied(tmp_path, "a.jsonl.gz", gzip.compress(data), {1, 4}, "b.jsonl.gz")
    assert gzip.decompress(packed) == expected
    assert json.loads(copied(tmp_path, "a.jsonl", data, {1, 4}, "b.json")) == [
        {"a": 1.5},
        {"a": "é"},
    ]


@pytest.mark.parametrize("target", ["b.jsonl", "b.json", "b.parquet", "b.arrow"])
def test_an_arrow_file_is_copied_to_any_format(target, tmp_path):
    data = copied(tmp_path, "a.arrow", as_stream(chat_table()), {2, 66}, target)
    assert [record for _, record in read(target, data)] == [CHATS[1], CHATS[65]]
    if target == "b.parquet":
        assert pyarrow.parquet.read_table(io.BytesIO(data)).schema == chat_table().schema


def test_a_table_stays_a_table(tmp_path):
    assert copied(tmp_path, "a.csv", 'a;b\n1;"x\ny"\n3;4\n', {2}, "b.csv") == b'a,b\r\n1,"x\ny"\r\n'


def test_an_input_or_an_unfit_format_is_refused(tmp_path):
    (tmp_path / "link.jsonl").symlink_to("a.jsonl")
    for target, words in {"a.jsonl": "never", "link.jsonl": "never", "b.csv": ".jsonl"}.items():
        with pytest.raises(ExplorerError, match=words):
            copied(tmp_path, "a.jsonl", "{}", {1}, target)
