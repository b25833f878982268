"""Which files are counted. git itself is the reference."""

import io
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from explorer.core.errors import ExplorerError
from explorer.corpus import files
from tests.loading.test_files import written

NAMES = ["a.py", "a.log", "b/a.py", "b/a.log", "b/c/a.py", "b/c/d.log", "c/b/a.py", "c/é x", "d"]
GLOBS = "* ** */ *.log *.py a.* b b/ /b c/ /c b/* b/** b/**/ **/c b/**/a.py b/c /*/ d/ ?.py [bc]"


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments]).decode()


def listed(repo):
    names = git(repo, "ls-files", "-zco", "--exclude-standard").split("\0")
    return sorted(filter(None, names))


def found(path, **patterns):
    return sorted(os.path.relpath(file.name, path) for file in files.find([path], **patterns))


def test_a_repository_gives_what_git_lists(tmp_path):
    repo = written(tmp_path, dict.fromkeys([*NAMES, "gone", "build/x"], "x"))
    git(repo, "init", "-q")
    git(repo, "add", "a.log", "gone")
    (repo / "gone").unlink()
    written(repo, {".gitignore": "*.log\n!b/\nbuild/", ".git/info/exclude": "d"})
    expected = [".gitignore", "a.log", "a.py", "b/a.py", "b/c/a.py", "c/b/a.py", "c/é x"]
    assert found(repo) == expected == [name for name in listed(repo) if name != "gone"]
    assert found(repo / "b") == ["a.py", "c/a.py"]
    assert found(repo, include=["*.py"], exclude=["c/"]) == ["a.py", "b/a.py"]
    assert found(repo / "build") == ["x"]
    git(repo / "c", "init", "-q")
    assert found(repo) == expected


def test_a_zip_and_a_plain_folder_follow_gits_rules(tmp_path):
    repo, plain = (written(tmp_path / name, dict.fromkeys(NAMES, "x")) for name in "rp")
    git(repo, "init", "-q")
    chance = random.Random(0)

    def rules():
        globs = chance.choices(GLOBS.split(), k=chance.randint(1, 4))
        return "\n".join(chance.choice(["", "!"]) + glob for glob in globs)

    for _ in range(60):
        ignores = {".gitignore": rules(), "b/.gitignore": rules()}
        for folder in (repo, plain):
            written(folder, ignores)
        packed = shutil.make_archive(tmp_path / "packed", "zip", plain)
        left_out = []
        kept = [file.name for file in files.in_zip(Path(packed), files.Filter(), left_out.append)]
        assert found(plain) == kept == listed(repo), ignores
        assert sorted(kept + left_out) == sorted([*NAMES, *ignores])


def test_a_file_is_found_once_by_any_path(tmp_path, monkeypatch):
    monkeypatch.chdir(written(tmp_path, {"d/a": "x", "d/b": "x"}))
    Path("link").symlink_to("d")
    zipped = shutil.make_archive("d", "zip", "d")
    paths = ["d/a", "d", tmp_path / "d", "d/../d/b", "link/a", "link", "d.zip", zipped]
    assert [file.name for file in files.find(paths)] == ["d/a", "d/b", "d.zip/a", "d.zip/b"]


def test_a_pipe_that_is_named_is_read():
    source, sink = os.pipe()
    os.write(sink, b"piped")
    os.close(sink)
    (file,) = files.find([f"/dev/fd/{source}"] * 2)
    os.close(source)
    with file.open() as stream:
        assert stream.read() == b"piped"


def test_a_tokenizers_name_as_a_path_gets_a_hint():
    with pytest.raises(ExplorerError, match="may be swapped"):
        files.find("gpt2")


def test_standard_input_is_a_file_that_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\r\nb")))
    (file,) = files.find(["-", "/dev/stdin"])
    for _ in range(2):
        with file.open() as stream:
            assert (file.name, file.size, stream.read()) == ("-", 4, b"a\r\nb")
