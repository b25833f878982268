import errno
import os

import pytest

from explorer import ExplorerError
from explorer.runtime import writing


def test_a_bad_place_is_refused_and_a_good_one_is_left_untouched(tmp_path):
    (tmp_path / "file").write_text("old")
    for place, words in {
        tmp_path: "it is a folder",
        tmp_path / "absent" / "x": "its folder does not exist",
        tmp_path / "file" / "x": "Not a directory",
        tmp_path / ("x" * 300): "too long",
    }.items():
        with pytest.raises(ExplorerError, match=words):
            writing.require_writable(place)
    with pytest.raises(ExplorerError, match="Not a directory"):
        writing.require_writable_folder(tmp_path / "file" / "x")
    writing.require_writable(tmp_path / "new")
    writing.require_writable_folder(tmp_path / "a" / "b")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_full_disk_leaves_the_old_files(tmp_path, monkeypatch):
    writing.write_folder(tmp_path / "model", {"a": "old", "b": b"old"})
    room = [1]

    def fill(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fill)
    with pytest.raises(ExplorerError, match="No space left"):
        writing.write_folder(tmp_path / "model", {"a": "new", "b": "new"})
    with pytest.raises(ExplorerError, match="No space left"):
        writing.write_file(tmp_path / "model" / "a", "new")
    left = {path.name: path.read_text() for path in (tmp_path / "model").iterdir()}
    assert left == {"a": "old", "b": "old"}


def test_a_link_a_mode_and_a_pipe_survive(tmp_path):
    real, link, pipe = tmp_path / "real", tmp_path / "link", tmp_path / "pipe"
    real.touch(0o640)
    link.symlink_to(real)
    writing.write_file(link, "é\r\n")
    assert real.read_bytes() == "é\r\n".encode()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    os.mkfifo(pipe)
    reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    writing.write_file(pipe, "x")
    assert os.read(reading, 9) == b"x"
    os.close(reading)
