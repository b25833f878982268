"""The tokenizers that have a short name. The list itself is data/tokenizers/catalogue.toml."""

import difflib
import importlib.util
import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tiktoken.model import MODEL_TO_ENCODING, encoding_name_for_model

from explorer.core.errors import ExplorerError, how_to_install
from explorer.engines.engine import Maker
from explorer.loading import openai_encodings
from explorer.loading.bundle import Bundle
from explorer.loading.hub import download

FOLDER = Path(__file__).parents[1] / "data" / "tokenizers"
DEFAULTS = ("o200k_base", "gpt2", "mistral-v3", "smollm2")
# These need no network, and stand in for a default that cannot be downloaded.
SPARES = ("mistral-tekken", "demo-fim-bpe", "demo-symbol-bpe")
HUB_FILES = ("tokenizer.json", "tokenizer_config.json", "config.json")


@dataclass(frozen=True)
class Listing:
    """An entry of the catalogue."""

    name: str
    about: str
    # The models that use this tokenizer, best known first.
    models: list[str] = field(default_factory=list)
    # The names that its models have in an API, which load it too. tiktoken knows most of OpenAI's.
    aliases: list[str] = field(default_factory=list)
    # Whose API renders its chats, in a format that is not published.
    api: str | None = None
    # Where the files are. With none of these, the recipe has a base.
    url: str = ""
    sha256: str = ""
    hub: str = ""
    # The main one first. With the tokenizer's own in the cache, the Hub is not asked.
    files: list[str] = field(default_factory=lambda: list(HUB_FILES))
    package: str = ""
    extra: str = ""
    path: str = ""
    # Whether a public page may run the model in `hub`.
    small_model: bool = False
    # For one that has no files: the function that makes its engine.
    built_by: str = ""
    maker: Maker | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    # For an OpenAI encoding that transformers has too: its eos_token and the like there.
    named_tokens: dict[str, str] = field(default_factory=dict)

    @property
    def pattern(self) -> str:
        return pattern_for(self.recipe["pattern"])

    def bundle(self, repair: bool = False) -> Bundle:
        """The entry's files. With `repair`, cached files are checked against the Hub's."""
        if self.path:
            return Bundle.at(FOLDER / self.path)
        if self.package:
            path = self._packaged_file()
            return Bundle.of_paths({path.name: path})
        return download.listed_bundle(self.hub, self.files, repair)

    def _packaged_file(self) -> Path:
        # Importing these packages is slow, and only their data is wanted.
        package, _, file = self.package.partition("/")
        found = importlib.util.find_spec(package)
        if not (found and found.submodule_search_locations):
            fix = how_to_install(self.extra) if self.extra else f"Run: pip install {package}."
            raise ExplorerError(f"{self.name} needs a package. {fix}")
        return Path(found.submodule_search_locations[0], file)

    def on_disk(self) -> bool:
        """Whether the entry loads with no network."""
        base = self.recipe.get("base")
        if self.path.endswith(".toml"):
            base = tomllib.loads((FOLDER / self.path).read_text("utf-8"))["base"]
        if base:
            return listings()[base].on_disk()
        if self.package:
            return importlib.util.find_spec(self.package.partition("/")[0]) is not None
        from_openai = self.url and openai_encodings.cached(self.url, self.sha256)
        is_here = self.path or self.built_by or from_openai
        return bool(is_here or (self.hub and download.is_cached(self.hub, self.files)))


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads((FOLDER / "catalogue.toml").read_text("utf-8"))


def patterns() -> dict[str, str]:
    """Well-known split patterns, which a recipe may give by name."""
    return dict(_data()["patterns"])


def pattern_for(value: str) -> str:
    """The regular expression for a recipe's `pattern`, which is one or names a well-known one."""
    return patterns().get(value, value)


@cache
def listings() -> dict[str, Listing]:
    return {name: Listing(name, **entry) for name, entry in _data()["tokenizers"].items()}


def find(name: str) -> Listing | None:
    """The entry with this name, API model name or Hub repo, in any letter case."""
    name = name.lower()
    for listing in listings().values():
        # An entry with a recipe differs from the repo that holds its files.
        is_repo = name and name == listing.hub.lower() and not listing.recipe
        if is_repo or name in (listing.name, *listing.aliases):
            return listing
    try:
        return None if "/" in name else listings().get(_openai_encoding(name))
    except KeyError:
        return None


def _openai_encoding(model: str) -> str:
    """A model's encoding. tiktoken alone would take `gpt-4-1` and `ft:gpt-4.1:…` for GPT-4."""
    model = model.split(":")[1] if model.startswith("ft:") else model
    # Where a name may have no dot, as that of a deployment, GPT-4.1 is written gpt-4-1.
    model = re.sub(r"^gpt-(\d)-(\d)(?![^\W_])", r"gpt-\1.\2", model)
    if re.match(r"gpt-4-(?!\d{4}|32k|turbo|vision)", model):
        raise KeyError(model)
    return encoding_name_for_model(model)


def is_exact_name(name: str) -> bool:
    """Whether `name` is all of an entry's or a model's name. `find` also takes a prefix."""
    return name in listings() or name in model_names()


def model_names() -> dict[str, str]:
    """The API model names that load, each with its entry's name."""
    aliases = {alias: name for name, entry in listings().items() for alias in entry.aliases}
    known = {**MODEL_TO_ENCODING, **aliases}
    return {model: name for model, name in known.items() if model not in listings()}


def unpublished() -> dict[str, str]:
    """Why a well-known model has no entry, by a lower-case word of its name."""
    return {word: entry["why"] for entry in _data()["unpublished"] for word in entry["words"]}


def why_absent(name: str) -> str | None:
    """Why there is no tokenizer for a model such as Claude. None for any other name."""
    name = "" if "/" in name else name.lower()
    return next((why for word, why in unpublished().items() if word in name), None)


def search(text: str) -> list[str]:
    """The entries with a name or a model that holds this text, whole matches first.

    Case, spaces and punctuation do not count: "GPT 4" gives cl100k_base, then o200k_base.
    """
    wanted, whole, within = _letters(text), [], []
    for name, listing in listings().items():
        known = [_letters(other) for other in (name, *listing.models)]
        if wanted in known:
            whole.append(name)
        elif wanted and any(wanted in other for other in known):
            within.append(name)
    return whole + within


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def nearest(name: str, likeness: float = 0.7) -> list[str]:
    """Up to three names that may have been meant. Another version or variant is never a typo."""
    if why_absent(name):
        return []
    numbers, typed = _numbers(name), _letters(name)
    found = [
        entry
        for entry in search(name)
        if any(_numbers(n)[: len(numbers)] == numbers for n in (entry, *listings()[entry].models))
    ]
    repos = (entry.hub for entry in listings().values() if entry.hub)
    known = {*listings(), *model_names(), *repos} - {name}
    found += [name[:-1]] if name[:-1] in known and name[-1] == name[-2] else []
    # A typo changes a name's length by a letter or two. `gemma3n` goes on where `gemma3` ends.
    slips = [
        other
        for other in known
        if _numbers(other) == numbers
        and abs(len(letters := _letters(other)) - len(typed)) <= 2
        and (typed == letters or not typed.startswith(letters))
    ]
    return found[:3] or difflib.get_close_matches(name[:100], slips, 3, likeness)


def _numbers(name: str) -> list[str]:
    """`Qwen2.5-7B` gives 25 and 7."""
    return re.findall(r"\d+", name.replace(".", ""))


def suggestion(name: str, likeness: float = 0.7) -> str:
    near = nearest(name, likeness)
    return f"Did you mean {' or '.join(near)}? " if near else ""
