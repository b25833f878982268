"""Parquet and Arrow files, and folders, as the `datasets` library writes them."""

import io
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.corpus.rows import BadRow, Unreadable
from tests.corpus.test_records import read
from tests.loading.test_files import written

CALL = {"role": "assistant", "tool_calls": [{"name": "f"}]}
CHATS = [{"messages": [{"role": "user", "content": str(n)}, CALL]} for n in range(70)]


def with_json_column(messages):
    """Objects whose keys differ are stored as list<extension<arrow.json>>."""
    return pa.table({"messages": messages}).cast(pa.schema({"messages": pa.list_(pa.json_())}))


def chat_table(chats=CHATS):
    return with_json_column([list(map(json.dumps, chat["messages"])) for chat in chats])


def as_stream(table):
    out = io.BytesIO()
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table)
    return out.getvalue()


def saved_split(table, folder=""):
    """The files of `save_to_disk`, with the cache that a later `map` leaves there."""
    names = {"state.json": "{}", "dataset_info.json": "{}", "cache-61751a.arrow": as_stream(table)}
    names["data-00000-of-00001.arrow"] = as_stream(table)
    return {folder + name: content for name, content in names.items()}


def test_json_columns_are_parsed_in_every_container():
    table, parquet, feather = chat_table(), io.BytesIO(), io.BytesIO()
    pyarrow.parquet.write_table(table, parquet)
    pyarrow.feather.write_feather(table, feather)
    for suffix, data in [
        (".parquet", parquet.getvalue()),
        (".ARROW", feather.getvalue()),
        (".arrow", as_stream(table)),
    ]:
        assert read("a" + suffix, data) == read("-", data) == list(enumerate(CHATS, 1))


def test_damage_spoils_one_row_or_is_named():
    first, bad, last = read("a.arrow", as_stream(with_json_column([["1"], ["{oops"], None])))
    assert (first, last) == ((1, {"messages": [1]}), (3, {"messages": None}))
    assert isinstance(bad[1], BadRow)
    with pytest.raises(Unreadable):
        read("a.arrow", as_stream(chat_table())[:-900])


def test_shards_and_splits_of_an_earlier_save_are_not_read(tmp_path):
    old = dict.fromkeys(["train/data-00000-of-00002.arrow", "test/data-00000-of-00001.arrow"], "")
    new = saved_split(chat_table(), "train/") | {"dataset_dict.json": '{"splits": ["train"]}'}
    new["train/state.json"] = '{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}'
    folder = written(tmp_path / "set", old | new)

    def each_way():
        zipped = shutil.make_archive(str(folder), "zip", folder)
        for path in (folder, folder / "train", zipped):
            (shard,) = files.find(path, include="*.arrow")
            assert shard.name.endswith("train/data-00000-of-00001.arrow")
            yield shard

    assert [len(list(Reader().rows(shard))) for shard in each_way()] == [len(CHATS)] * 3
    (folder / "train/data-00000-of-00001.arrow").unlink()
    for shard in each_way():
        with pytest.raises(Unreadable, match=r"No such file|not in the zip"):
            list(Reader().rows(shard))


def test_a_saved_folder_is_its_shards_alone(tmp_path):
    splits = {**saved_split(chat_table(), "set/test/"), **saved_split(chat_table(), "set/train/")}
    written(tmp_path / "top", {**splits, "set/dataset_dict.json": "{}"})
    packed = shutil.make_archive(str(tmp_path / "top"), "zip", tmp_path / "top")
    for path, expected in {
        tmp_path / "top": ["test", "train"],
        tmp_path / "top/set": ["test", "train"],
        tmp_path / "top/set/train": ["train"],
        packed: ["test", "train"],
    }.items():
        found = files.find(path)
        assert [Path(file.name).parent.name for file in found] == expected
        assert [record for _, record in Reader().rows(found[0])] == CHATS
