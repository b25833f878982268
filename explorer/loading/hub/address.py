"""Parses the name of a Hub repo, or the URL of a repo, revision, folder or file."""

import re
from typing import NamedTuple, Self
from urllib.parse import unquote

SITE = re.compile(r"\s*((https?://)?(www\.)?(huggingface\.co|hf\.co)/|hf://)", re.I)
REPO = r"(?P<repo>\w[\w.-]{0,95}/\w[\w.-]{0,95})"
PATH = r"(?P<path>(/[\w.+=, -]{1,200}){0,8})"
REVISION = r"(?P<revision>(refs/\w+/)?\w[\w.-]{0,99})"
FORMS = (
    re.compile(rf"{REPO}/(tree|blob|resolve|raw|commit)/{REVISION}{PATH}", re.A),
    re.compile(rf"{REPO}{PATH}(@(?P<revision>\w[\w./-]{{0,99}}))?", re.A),
)


class Address(NamedTuple):
    repo: str
    # A file or a folder in the repo.
    path: str = ""
    revision: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self | None:
        name = without_site(name)
        found = FORMS[0].fullmatch(name) or FORMS[1].fullmatch(name)
        if not found or ".." in name:
            return None
        is_default = found["revision"] == "main" and "@" not in name
        return cls(found["repo"], found["path"][1:], None if is_default else found["revision"])

    @classmethod
    def of(cls, name: str) -> Self:
        """Parses a name that is known to be an address."""
        address = cls.parse(name)
        assert address
        return address

    def __str__(self) -> str:
        place = f"{self.repo}/{self.path}" if self.path else self.repo
        return f"{place}@{self.revision}" if self.revision else place


def without_site(name: str) -> str:
    if site := SITE.match(name):
        name = unquote(re.split("[?#]", name[site.end() :])[0])
    return name.rstrip("/")
