"""Finds the files to count, in folders and zips, as git would see them."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from pathspec import GitIgnoreSpec

from explorer.errors import ExplorerError, explained
from explorer.tokens import without_surrogates

SAMPLES = Path(__file__).parents[1] / "data" / "samples"


class File(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


class Filter:
    """The user's patterns, and the .gitignore files met so far. All use git's syntax."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        with explained("A pattern is not valid", "Write it as in .gitignore, such as *.py."):
            self._include = GitIgnoreSpec.from_lines(include) if include else None
            self._exclude = GitIgnoreSpec.from_lines([".git", "__MACOSX/", *exclude])
        self._ignores: dict[str, GitIgnoreSpec] = {}

    def learn(self, folder: str, gitignore: bytes) -> None:
        """`folder` ends in a slash, or is empty."""
        usable: list[Any] = []
        for line in gitignore.decode("utf-8-sig", "replace").splitlines():
            with suppress(ValueError):  # git passes over a bad line too.
                usable += GitIgnoreSpec.from_lines([line]).patterns
        self._ignores[folder] = GitIgnoreSpec(usable)

    def ignored(self, path: str) -> bool:
        """The nearest .gitignore that has an opinion decides."""
        for cut in range(len(path) - 1, -1, -1):
            if (cut == 0 or path[cut - 1] == "/") and path[:cut] in self._ignores:
                verdict = self._ignores[path[:cut]].check_file(path[cut:]).include
                if verdict is not None:
                    return verdict
        return False

    def unwanted(self, name: str) -> bool:
        if self._include and not name.endswith("/") and not self._include.match_file(name):
            return True
        return self._exclude.match_file(name)


def find(
    paths: Iterable[str | os.PathLike[str]],
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> list[File]:
    files: dict[str, File] = {}
    for given in paths:
        path, rules = Path(given), Filter(include, exclude)
        if not os.path.lexists(path):
            raise ExplorerError(f"{path} does not exist. Check the path.")
        if path.is_dir():
            found = list(_in_folder(path, rules))
        elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            found = [file._replace(name=f"{path}/{file.name}") for file in in_zip(path, rules)]
        else:
            found = [] if rules.unwanted(path.name) else [_on_disk(path)]
        files |= {file.name: file for file in found}
    return list(files.values())


def samples() -> list[File]:
    # An installer compiles the sample that is written in Python.
    found = find([SAMPLES], exclude=["__pycache__/"])
    return [file._replace(name=Path(file.name).relative_to(SAMPLES).as_posix()) for file in found]


def in_zip(path: Path, rules: Filter) -> Iterator[File]:
    with explained(f"{path.name} is damaged", "Pack it again."):
        archive = zipfile.ZipFile(path)
        members = {m.filename: m for m in archive.infolist() if not m.is_dir()}
        for name, member in members.items():
            if f"/{name}".endswith("/.gitignore"):
                with archive.open(member) as file:
                    rules.learn(name.removesuffix(".gitignore"), file.read(100_000))
    for name in sorted(members):
        folders = (name[: cut + 1] for cut, letter in enumerate(name) if letter == "/")
        if not (rules.unwanted(name) or any(map(rules.ignored, [*folders, name]))):
            yield File(name, members[name].file_size, partial(archive.open, members[name]))


def _in_folder(top: Path, rules: Filter) -> Iterator[File]:
    prefix = _learn_from_parents(top.resolve(), rules)
    refused: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=refused.append):
        here = "".join(f"{part}/" for part in Path(folder).relative_to(top).parts)
        with suppress(OSError):
            rules.learn(prefix + here, Path(folder, ".gitignore").read_bytes())

        def wanted(name: str, here: str = here) -> bool:
            return not (rules.ignored(prefix + here + name) or rules.unwanted(here + name))

        folders[:] = sorted(name for name in folders if wanted(name + "/"))
        # A link to a folder is not followed. It is listed, so that counting says it was skipped.
        links = [name for name in folders if Path(folder, name).is_symlink()]
        yield from (_on_disk(Path(folder, name)) for name in sorted(names + links) if wanted(name))
    yield from (_on_disk(Path(error.filename)) for error in refused)


def _learn_from_parents(top: Path, rules: Filter) -> str:
    """Read the .gitignore files above a folder in its repository. Returns its path in there."""
    root = next((folder for folder in (top, *top.parents) if (folder / ".git").exists()), top)
    above, prefix, learned = Filter(), "", []
    for part in top.relative_to(root).parts:
        with suppress(OSError):
            learned.append((prefix, (root / prefix / ".gitignore").read_bytes()))
            above.learn(*learned[-1])
        prefix += part + "/"
        if above.ignored(prefix):
            return ""  # The user asked for an ignored folder by name.
    for folder, gitignore in learned:
        rules.learn(folder, gitignore)
    return prefix


def _on_disk(path: Path) -> File:
    def opened() -> IO[bytes]:
        if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
            raise OSError("it is not an ordinary file")
        return path.open("rb")

    size = 0
    with suppress(OSError):
        size = path.stat().st_size
    return File(without_surrogates(str(path))[0], size, opened)
