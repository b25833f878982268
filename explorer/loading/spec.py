"""What a tokenizer's name refers to."""

import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from explorer.errors import ExplorerError
from explorer.loading import catalogue
from explorer.loading.hub.address import SITE, Address, without_site

TRANSFORMERS = "transformers:"
CODE = re.compile(r"(.+?\.py):(.+)", re.S)
LIKE_A_PATH = re.compile(r"^[./~\\]|\.(json|toml|model|txt|zip|tiktoken|gguf)$")


@dataclass(frozen=True)
class Spec:
    """Small and picklable. Caches are keyed by it, and never by the display name."""

    source: Literal["catalogue", "hub", "upload", "path", "code", "object", "transformers"]
    location: str
    name: str = field(compare=False)
    # Files and code may have been edited, so each mention of them is a new tokenizer.
    edition: str = ""
    # For a recipe from the page: the visitor's own tokenizer that it builds on.
    # For `transformers:NAME`: what NAME refers to.
    base: "Spec | None" = None
    # For an upload of several tokenizers: the file or folder in it that is meant.
    member: str = "."
    # For a live object: its engine, which stays loaded for as long as such a spec exists.
    keeps_alive: object = field(default=None, compare=False, repr=False)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "keeps_alive": None}

    @property
    def trusted(self) -> bool:
        """Whether it may run in the server's own process."""
        return self.source in ("catalogue", "object")


def through_transformers(spec: Spec) -> Spec:
    """What `AutoTokenizer` makes of the same files."""
    if spec.source == "transformers":
        return spec
    if spec.source in ("code", "object"):
        raise ExplorerError(f"{spec.name} is Python, and transformers needs files. Name a folder.")
    return Spec("transformers", spec.location, TRANSFORMERS + spec.name, base=spec)


def remote_spec(name: str) -> Spec:
    """A catalogue entry or a Hub repo: all that a name from the page may be."""
    name = name.strip()
    if name.startswith(TRANSFORMERS):
        return through_transformers(remote_spec(_after_prefix(name)))
    address = Address.parse(name)
    name = str(address) if address else without_site(name)
    if listing := catalogue.find(name):
        return Spec("catalogue", listing.name, name)
    if address:
        return Spec("hub", name, name)
    shown = repr(name if len(name) <= 80 else name[:80] + "…")
    raise ExplorerError(
        f"There is no tokenizer named {shown}. {catalogue.suggestion(name)}"
        "Use a name from the list, or a Hub repo as owner/name."
    )


def local_spec(name: str | os.PathLike[str]) -> Spec:
    """As `remote_spec`, or else files or code on this machine."""
    text = os.fspath(name)
    if isinstance(name, str) and text.startswith(TRANSFORMERS):
        return through_transformers(local_spec(_after_prefix(text)))
    path = os.path.expanduser(text)  # noqa: PTH111 (Path raises on a name that is no path)
    if isinstance(name, str) and catalogue.find(text) and "/" not in text:
        return remote_spec(text)
    if code := CODE.fullmatch(path):
        return Spec("code", f"{Path(code[1]).absolute()}:{code[2]}", text, uuid.uuid4().hex)
    if path.endswith(".py"):
        raise ExplorerError(f"{text} needs the name of its class. Write {text}:YourClass.")
    if text and os.path.exists(path):  # noqa: PTH110 (as above)
        return Spec("path", str(Path(path).absolute()), text, uuid.uuid4().hex)
    if not isinstance(name, str) or (LIKE_A_PATH.search(text) and not SITE.match(text)):
        raise ExplorerError(f"{text[:200]} does not exist. Check the path.")
    return remote_spec(text)


def _after_prefix(name: str) -> str:
    return re.sub(rf"^({TRANSFORMERS}\s*)+", "", name)
