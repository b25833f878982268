"""Lists the files in the paths that a user gives: folders and zips, less what git ignores."""

import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from explorer.core.errors import ExplorerError, explained
from explorer.core.sequences import as_list
from explorer.core.tokens import without_surrogates
from explorer.corpus import saved_datasets
from explorer.corpus.git import GitIgnores, compiled, git
from explorer.loading import catalogue

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
STDIN = "-"
NEVER_WANTED = re.compile(r"(^|/)(\.git(/|$)|__MACOSX/)")
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class File(NamedTuple):
    """A file on disk or in a zip, not yet opened."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    # The device and inode, which are the same by any path. A zip's members have the zip's.
    inode: tuple[int, int] | None = None
    # A pipe's name says nothing of its format.
    is_piped: bool = False


class Filter:
    """The user's --include and --exclude patterns, in .gitignore syntax."""

    def __init__(
        self, include: str | Sequence[str] = (), exclude: str | Sequence[str] = ()
    ) -> None:
        with explained("A pattern is not valid", "Write it as in .gitignore, such as *.py."):
            self._include = compiled(as_list(include)) if include else None
            self._exclude = compiled(as_list(exclude)) if exclude else None

    def unwanted(self, name: str) -> bool:
        if self._include and not name.endswith("/") and not self._include.match_file(name):
            return True
        return bool(NEVER_WANTED.search(name) or (self._exclude and self._exclude.match_file(name)))


def find(
    paths: Paths, include: str | Sequence[str] = (), exclude: str | Sequence[str] = ()
) -> list[File]:
    """The files in these paths, each once, by the first of its names. "-" is standard input."""
    files: dict[object, File] = {}
    rules = Filter(include, exclude)
    for given in as_list(paths):
        if not isinstance(given, str | os.PathLike):
            raise ExplorerError(f"A path is {type(given).__name__}. Give a str or a Path.")
        path, found = Path(given), []
        if given in (STDIN, "/dev/stdin"):
            files[STDIN] = files.get(STDIN) or _copied(STDIN, sys.stdin.buffer)
        elif not os.path.lexists(path):
            swapped = "It is a tokenizer's name: the arguments may be swapped."
            fix = swapped if catalogue.is_exact_name(str(path)) else "Check the path."
            raise ExplorerError(f"{path} does not exist. {fix}")
        elif path.is_dir():
            # Joined as text: with thousands of files, `Path` takes as long as reading them.
            prefix = str(path / "_")[:-1]
            found = [
                _on_disk(prefix + name.replace("/", os.sep)) for name in _in_folder(path, rules)
            ]
        elif path.is_fifo():  # As from the shell's <(command).
            if (inode := inode_of(path)) not in files:
                with explained(f"{path} cannot be read"), path.open("rb") as pipe:
                    files[inode] = _copied(str(path), pipe)
        elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            for file in in_zip(path, rules):
                files.setdefault((file.inode, file.name), file._replace(name=f"{path}/{file.name}"))
        elif not rules.unwanted(path.name):
            found = [_on_disk(str(path))]
        for file in found:
            files.setdefault(file.inode or file.name, file)
    return list(files.values())


def inode_of(file: str | os.PathLike[str] | int) -> tuple[int, int] | None:
    """The device and inode of a path or a descriptor. None if it has none."""
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116
        return (status.st_dev, status.st_ino) if status.st_ino else None
    return None


def _copied(name: str, pipe: IO[bytes]) -> File:
    """A pipe's content, copied to a temporary file so that it can be read more than once."""
    with explained(f"{'Standard input' if name == STDIN else name} cannot be read"):
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, copy)
        copy.flush()

    def opened() -> IO[bytes]:
        os.lseek(copy.fileno(), 0, os.SEEK_SET)
        return open(copy.fileno(), "rb", closefd=False)

    weakref.finalize(opened, copy.close)
    return File(name, copy.tell(), opened, inode_of(0 if name == STDIN else name), is_piped=True)


def samples() -> list[File]:
    # An installer compiles the sample that is written in Python.
    names = sorted(_walked(SAMPLES, Filter(exclude=["__pycache__/"])), key=_in_reading_order)
    return [_on_disk(str(SAMPLES / name))._replace(name=name) for name in names]


def in_zip(
    path: Path, rules: Filter, left_out: Callable[[str], object] = lambda name: None
) -> Iterator[File]:
    """The files of a zip. `left_out` is called with each name that its .gitignore excludes."""
    ignores, inode = GitIgnores(), inode_of(path)
    with explained(f"{path.name} is damaged", "Zip it again."):
        archive = zipfile.ZipFile(path)
        members = {m.filename: m for m in archive.infolist() if not m.is_dir()}
        for name, member in members.items():
            if f"/{name}".endswith("/.gitignore"):
                with archive.open(member) as file:
                    ignores.add(name.removesuffix(".gitignore"), file.read(100_000))

    def opened(name: str) -> IO[bytes]:
        if name not in members:
            raise OSError("it is not in the zip")
        return archive.open(members[name])

    for name in sorted(saved_datasets.as_loaded(list(members), opened)):
        if rules.unwanted(name):
            continue
        if ignores.ignored(name):
            left_out(name)
        else:
            size = members[name].file_size if name in members else 0
            yield File(name, size, partial(opened, name), inode)


def _in_folder(top: Path, rules: Filter) -> list[str]:
    # Git often ignores *.arrow, but here the user names a saved data set.
    is_saved = (top / "dataset_info.json").exists() or (top / "dataset_dict.json").exists()
    shards = top.rglob("data-*-of-*.arrow") if is_saved else ()
    listed = [path.relative_to(top).as_posix() for path in shards] or _listed_by_git(top)
    names = list(_walked(top, rules)) if listed is None else listed
    names = saved_datasets.as_loaded(names, lambda name: (top / name).open("rb"))
    return sorted({name for name in names if not rules.unwanted(name)}, key=_in_reading_order)


def _in_reading_order(name: str) -> tuple[list[str], str]:
    *folders, last = name.split("/")
    return folders, last


def _listed_by_git(top: Path) -> list[str] | None:
    """The files that git lists in a folder. None outside a repository, or if it is ignored."""
    listed = git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed is None or (not listed and git(top, "check-ignore", "-q", ".") is not None):
        return None
    names = []
    for name in map(os.fsdecode, filter(None, listed.split(b"\0"))):
        try:
            mode = (top / name).lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue  # It is tracked, but has been deleted.
        except OSError:
            mode = stat.S_IFREG  # Reading it will say what is wrong.
        if not stat.S_ISDIR(mode):
            names.append(name)
        elif (top / name / ".git").exists():  # A submodule, or a repository inside this one.
            names += [f"{name.rstrip('/')}/{inner}" for inner in _in_folder(top / name, Filter())]
    return names


def _walked(top: Path, rules: Filter) -> Iterator[str]:
    """The files in a folder, by its .gitignore files and those above it in its repository."""
    ignores, prefix, real = GitIgnores(), "", top.resolve()
    root = next((folder for folder in (real, *real.parents) if (folder / ".git").exists()), real)
    for part in real.relative_to(root).parts:
        ignores.add_from(prefix, root / prefix)
        prefix += part + "/"
    if ignores.ignored(prefix):  # The user asked for an ignored folder by name.
        ignores, prefix = GitIgnores(), ""
    refused: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=refused.append):
        here = "".join(f"{part}/" for part in Path(folder).relative_to(top).parts)
        ignores.add_from(prefix + here, Path(folder))

        def wanted(name: str, here: str = here) -> bool:
            return not (ignores.ignored(prefix + here + name) or rules.unwanted(here + name))

        folders[:] = [name for name in folders if wanted(name + "/")]
        # A link to a folder is not followed. It is listed, so that counting says it was skipped.
        links = [name for name in folders if Path(folder, name).is_symlink()]
        yield from (here + name for name in names + links if wanted(name))
    yield from (Path(error.filename).relative_to(top).as_posix() for error in refused)


def _on_disk(path: str) -> File:
    size, ordinary, inode = 0, True, None
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        size, ordinary = status.st_size, stat.S_ISREG(status.st_mode)
        inode = (status.st_dev, status.st_ino) if status.st_ino else None

    def opened() -> IO[bytes]:
        if not ordinary:  # Opening a pipe that lies in a folder would wait for ever.
            raise OSError("it is not an ordinary file")
        return open(path, "rb")  # noqa: PTH123

    return File(without_surrogates(path)[0], size, opened, inode)
