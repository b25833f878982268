"""`Spec`, which says where a tokenizer comes from, and the parsing of a name into one."""

import os
import re
import uuid
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from explorer.core.errors import ExplorerError, LoadingWarning
from explorer.engines.remote.address import ServerAddress
from explorer.loading import catalogue
from explorer.loading.hub.address import SITE, Address, without_site

TRANSFORMERS, SERVER = "transformers:", "server:"
CODE = re.compile(r"(.+?\.py):(.+)", re.S)
TWO_FOLDERS = re.compile(r"([\w.-]{1,96}/){2}", re.A)
LIKE_A_PATH = re.compile(r"^[./~\\]|\.(json|toml|model|txt|zip|tiktoken|gguf)$")


@dataclass(frozen=True)
class Spec:
    """Where a tokenizer comes from. Caches are keyed by this, and never by the display name."""

    source: Literal[
        "catalogue", "hub", "upload", "path", "code", "object", "transformers", "server"
    ]
    location: str
    name: str = field(compare=False)
    # Files and code may have been edited, so each mention of them is a new tokenizer.
    edition: str = ""
    # For a recipe from the page: the visitor's own tokenizer that it builds on.
    # For `transformers:NAME`: what NAME refers to.
    base: "Spec | None" = None
    # For an upload of several tokenizers: the file or folder in it that is meant.
    member: str = "."
    # A chat template, or the name of one of its own, to use in place of the default one.
    template: str | None = None
    # For a live object: its engine, which stays loaded for as long as such a spec exists.
    # For a server: its address, which counts as in use for as long.
    keeps_alive: object = field(default=None, compare=False, repr=False)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "keeps_alive": None}

    @property
    def trusted(self) -> bool:
        """Whether the tokenizer may run in the page's own process."""
        return self.source in ("catalogue", "object", "server")

    @property
    def is_live(self) -> bool:
        """Whether the tokenizer is an object or a connection, and so cannot change process."""
        return self.source in ("object", "server")

    @property
    def is_remote(self) -> bool:
        """Whether each text goes to a server, which may be slow or down."""
        return self.source == "server"

    @property
    def unedited(self) -> "Spec":
        """The same tokenizer with its own chat template."""
        return self if self.template is None else replace(self, template=None)


def through_transformers(spec: Spec) -> Spec:
    """The spec of `transformers:NAME`: the same files, loaded with `AutoTokenizer`."""
    if spec.source == "transformers":
        return spec
    if spec.source in ("code", "object"):
        raise ExplorerError(f"{spec.name} is Python, and transformers needs files. Name a folder.")
    if spec.is_remote:
        raise ExplorerError(f"{spec.name} has no files for transformers. Name the model's folder.")
    name = TRANSFORMERS + spec.name
    return Spec("transformers", spec.location, name, base=spec.unedited, template=spec.template)


def remote_spec(name: str) -> Spec:
    """The spec of a catalogue entry or a Hub repo, which is all that the page may name."""
    name = name.strip()
    if name.startswith(TRANSFORMERS):
        return through_transformers(remote_spec(_after_prefix(name)))
    if name.lower().startswith(SERVER):
        raise ExplorerError(
            "Only the command line and Python can name a server. "
            "Run: tokenizer-explorer serve -t server:URL"
        )
    address = Address.parse(name)
    name = str(address) if address else without_site(name)
    if listing := catalogue.find(name):
        return Spec("catalogue", listing.name, name)
    if address:
        return Spec("hub", name, name)
    shown = repr(name if len(name) <= 80 else name[:80] + "…")
    fix = f"{catalogue.suggestion(name)}Use a name from the list, or a Hub repo as owner/name."
    raise ExplorerError(f"There is no tokenizer named {shown}. {catalogue.why_absent(name) or fix}")


def local_spec(name: str | os.PathLike[str]) -> Spec:
    """The spec of any name: as `remote_spec`, or a server, or files or code on this machine."""
    text = os.fspath(name)
    if isinstance(name, str) and text.startswith(TRANSFORMERS):
        return through_transformers(local_spec(_after_prefix(text)))
    if isinstance(name, str) and text.startswith(SERVER):
        server = ServerAddress.parse(text.removeprefix(SERVER))
        return Spec(
            "server", str(server), f"{SERVER}{server}", uuid.uuid4().hex, keeps_alive=server
        )
    path = os.path.expanduser(text)  # noqa: PTH111 (Path raises on a name that is no path)
    exists = bool(text) and os.path.exists(path)  # noqa: PTH110 (as above)
    if isinstance(name, str) and catalogue.is_exact_name(text):
        if exists:
            kind = "folder" if Path(path).is_dir() else "file"
            message = f"Using the catalogue's {text}. For the {kind} of that name, write ./{text}"
            warnings.warn(message, LoadingWarning, stacklevel=3)
        return remote_spec(text)
    if code := CODE.fullmatch(path):
        return Spec("code", f"{Path(code[1]).absolute()}:{code[2]}", text, uuid.uuid4().hex)
    if path.endswith(".py"):
        raise ExplorerError(f"{text} needs the name of its class. Write {text}:YourClass.")
    if exists:
        return Spec("path", str(Path(path).absolute()), text, uuid.uuid4().hex)
    # A mistyped runs/first/checkpoint-5 is not sent to the Hub, as a folder of the repo runs/first.
    is_path = (top := TWO_FOLDERS.match(text)) and Path(top[0]).is_dir()
    if not isinstance(name, str) or is_path or (LIKE_A_PATH.search(text) and not SITE.match(text)):
        raise ExplorerError(f"{text[:200]} does not exist. Check the path.")
    is_model = Address.parse(text) or catalogue.search(text) or catalogue.why_absent(text)
    if len(text.split()) > 1 and not is_model:
        raise ExplorerError(
            f"There is no tokenizer named {text[:80]!r}. If that is the text, check the order of "
            "the arguments: the tokenizer comes first."
        )
    return remote_spec(text)


def _after_prefix(name: str) -> str:
    return re.sub(rf"^({TRANSFORMERS}\s*)+", "", name)
