import gzip
import io
import json
import shutil
import zipfile
from datetime import datetime
from pathlib import Path

import pyarrow.parquet
import pytest

import explorer
from explorer import ExplorerError
from explorer.corpus import files, subset
from explorer.web.backend.uploaded_files import kept_file
from tests.corpus.test_arrow_rows import CHATS, as_stream, chat_table, saved_split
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


def test_an_unnamed_column_is_kept(tmp_path):
    data = b",text,\r\n7,a,x\r\n"
    assert copied(tmp_path, "a.csv", data, {2}, "b.csv") == data
    record = json.loads(copied(tmp_path, "a.csv", data, {2}, "b.jsonl"))
    assert record == {"Unnamed: 0": "7", "text": "a", "Unnamed: 2": "x"}


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("test/a.jsonl test/b.jsonl", [""]),
        ("train_1.jsonl train_2.jsonl", [""]),
        ("train.jsonl Test.jsonl.gz contest.jsonl", ["-train", "-test", "-other"]),
        ("myTrain.csv myTest.csv Interval.csv LATEST.csv", ["-mytrain", "-mytest", "-other"]),
        ("en/train/a.csv en/dev/a.csv fr/train/a.csv", ["-train", "-dev"]),
        ("a/data-0-of-2.arrow a/data-1-of-2.arrow b/data-0-of-1.arrow", ["-a", "-b"]),
        ("d/train_sft-0-of-1.parquet d/holdout-0-of-1-ab.parquet", ["-train_sft", "-holdout"]),
    ],
)
def test_splits_are_known_by_their_paths(names, splits):
    targets = subset.by_split("k.jsonl.gz", [files.File(name, 0, None) for name in names.split()])
    assert list(map(str, targets)) == [f"k{split}.jsonl.gz" for split in splits]


def test_the_pages_download_keeps_splits_apart(tmp_path):
    written(tmp_path / "set", saved_split(chat_table(), "a/") | saved_split(chat_table(), "b/"))
    upload = Path(shutil.make_archive(str(tmp_path / "set"), "zip", tmp_path / "set"))
    rows = {"a/data-00000-of-00001.arrow": {1}, "b/data-00000-of-00001.arrow": {2}}
    name, data = kept_file(upload, rows)
    archive = zipfile.ZipFile(io.BytesIO(data))
    kept = {one: read(one, archive.read(one)) for one in archive.namelist()}
    assert name == "kept.zip"
    assert kept == {"kept-a.parquet": [(1, CHATS[0])], "kept-b.parquet": [(1, CHATS[1])]}


def test_keep_writes_every_split_or_none_and_the_report_is_not_lost(cli, tmp_path):
    def run(value, *flags):
        for split, column in {"test": [1], "train": [value]}.items():
            table = pyarrow.table({"text": [split], "at": column})
            written(tmp_path, {f"set/{split}.arrow": as_stream(table)})
        return cli("audit", "-t", "demo-fim-bpe", "set", "--keep", "k.jsonl", *flags, cwd=tmp_path)

    assert "a file of its own" in run(1, "--plot", "./k.jsonl")[2]
    status, out, error = run(b"picture")
    assert (status, "2 records" in out, "it holds bytes" in error) == (2, True, True)
    assert not list(tmp_path.glob("k*"))
    assert "Wrote 1 row to k-train.jsonl." in run(datetime(2020, 1, 2))[1]
    kept = json.loads((tmp_path / "k-train.jsonl").read_text())
    assert kept == {"text": "train", "at": "2020-01-02T00:00:00"}
    with pytest.raises(ExplorerError, match="never overwritten"):
        explorer.audit(tmp_path, "demo-fim-bpe", keep=tmp_path / "k.jsonl")


def test_an_input_or_an_unfit_format_is_refused(tmp_path):
    (tmp_path / "link.jsonl").symlink_to("a.jsonl")
    unfit = dict.fromkeys(["b.csv", "b.zip", "b.jsonl.zst", "b.tar.gz", "b.xlsx"], "Name a .jsonl")
    for target, words in {"a.jsonl": "never", "link.jsonl": "never", **unfit}.items():
        with pytest.raises(ExplorerError, match=words):
            copied(tmp_path, "a.jsonl", "{}", {1}, target)
