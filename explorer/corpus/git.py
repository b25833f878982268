"""Runs git, and applies its rules for ignoring files where git cannot be asked, as in a zip."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GIT_SECONDS = 120


def git(folder: Path, *arguments: str) -> bytes | None:
    """The output of a git command, or None if the command fails."""
    # In a hook, these name the hook's own repository, whichever folder is asked about.
    hook_variables = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            # A repository's own settings could name a program to run as its fsmonitor.
            ["git", "-C", os.fspath(folder), "-c", "core.fsmonitor=", *arguments],
            env={name: value for name, value in os.environ.items() if name not in hook_variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            check=True,
        ).stdout
    return None


def compiled(patterns: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # A count of one file need not wait for it.

    return GitIgnoreSpec.from_lines(patterns)


class IgnoreRule(NamedTuple):
    pattern: re.Pattern[str]
    ignores: bool
    folders_only: bool


class GitIgnores:
    """The rules of the .gitignore files added so far. A folder's path ends in "/", or is empty."""

    def __init__(self) -> None:
        self._rules: dict[str, list[IgnoreRule]] = {}

    def add(self, folder: str, gitignore: bytes) -> None:
        rules = self._rules[folder] = []
        for line in gitignore.decode("utf-8-sig", "replace").splitlines():
            with suppress(ValueError):  # git skips a bad line too.
                rules += _rules_of(line)

    def add_from(self, folder: str, on_disk: Path) -> None:
        with suppress(OSError):
            if (gitignore := on_disk / ".gitignore").is_file():
                self.add(folder, gitignore.read_bytes())

    def ignored(self, path: str) -> bool:
        """Whether git ignores the path. No rule can re-include what is in an ignored folder."""
        folders = (path[: cut.end()] for cut in re.finditer("/", path))
        return bool(self._rules) and any(map(self._matches, (*folders, path)))

    def _matches(self, path: str) -> bool:
        """Whether the last matching rule, in the nearest .gitignore with one, ignores the path."""
        name, is_folder = path.rstrip("/"), path.endswith("/")
        for cut in reversed([0, *(slash.end() for slash in re.finditer("/", name))]):
            for rule in reversed(self._rules.get(name[:cut], [])):
                if (is_folder or not rule.folders_only) and rule.pattern.fullmatch(name[cut:]):
                    return rule.ignores
        return False


def _rules_of(line: str) -> list[IgnoreRule]:
    """One line's rules. In git a rule matches a folder alone; pathspec would add its contents."""
    line = line if line.endswith("\\ ") else line.rstrip(" ")
    glob = line.removesuffix("/")
    glob = re.sub(r"(^!?|/)\*\*$", r"\1**/*", glob)
    glob = re.sub(r"(^!?|/)\*$", r"\1?*", glob)
    return [
        IgnoreRule(re.compile(pattern.regex.pattern, re.S), pattern.include, line.endswith("/"))
        for pattern in compiled([glob]).patterns
        if pattern.regex and pattern.include is not None
    ]
