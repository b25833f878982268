"""Finds the tokenizers among files: the one that a folder means, and each of several in a zip."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.loading import file_names
from explorer.loading.bundle import Bundle
from explorer.loading.formats import (
    ACCEPTED,
    MERGES_ONLY,
    FileFormat,
    Found,
    identify,
    recognise,
    text_of,
)

ADAPTER = "adapter_config.json"


class Member(NamedTuple):
    # The name of the tokenizer's folder or file. Empty for the top folder.
    label: str
    # What `Bundle.narrowed` and `Spec.member` take.
    member: str


def main_file(bundle: Bundle) -> Found:
    """The file that defines a bundle's tokenizer: the best one that is nearest to the top."""
    if bundle.main is not None:
        return _named_file(bundle, bundle.main)
    names = [name for name in bundle.files if not file_names.is_config(name)]
    for depth in sorted({name.count("/") for name in names}):
        if not (found := _candidates(bundle, [n for n in names if n.count("/") == depth])):
            continue
        best, *others = found
        if best.format == FileFormat.UNREADABLE:
            raise best.content
        if others and _preference(others[0]) == _preference(best):
            raise ExplorerError(
                f"There is more than one tokenizer here: {best.name} and {others[0].name}. "
                "Give one at a time."
            )
        if best.format == FileFormat.RECIPE:  # What lies beside or below it is its base.
            return best
        best = _named_file(bundle, best.name) if best.format == FileFormat.GGUF else best
        return best._replace(others=_others(bundle, best, others))
    configs = [n for n in bundle.files if file_names.base_name(n) == "tokenizer_config.json"]
    if len(configs) == 1 and b'"tokenizer_class"' in bundle.read(configs[0]):
        return Found(FileFormat.CLASS, configs[0], None)
    if adapter := next((n for n in bundle.files if file_names.base_name(n) == ADAPTER), None):
        base = re.search(rb'"base_model_name_or_path":\s*"([^"]{1,200})"', bundle.read(adapter))
        fix = f", {base[1].decode(errors='replace')}" if base else ""
        raise ExplorerError(f"This is a PEFT adapter, with no tokenizer. Name its base model{fix}.")
    if len(suspects := list(filter(file_names.is_vocabulary, names)) or names) == 1:
        return _named_file(bundle, suspects[0])
    raise ExplorerError(f"There is no tokenizer among these files. {ACCEPTED}")


def _others(bundle: Bundle, best: Found, beside: list[Found]) -> tuple[str, ...]:
    """The files of other tokenizers. A checkpoint's copy, of the same name and size, is none."""
    # Standard names in one folder are forms of one tokenizer.
    here = bundle.beside(best.name).values() if file_names.is_standard(best.name) else ()
    forms = set(filter(file_names.is_standard, here))
    others = [file.name for file in beside if file.name not in forms and _is_surely_one(file)]
    copies = {(file_names.base_name(f.name), bundle.files[f.name].size) for f in [best, *beside]}
    for name, file in bundle.files.items():
        base = file_names.base_name(name)
        is_copy = (base, file.size) in copies and not file_names.is_gguf(name)
        is_below = name.count("/") > best.name.count("/")
        if is_below and not is_copy and file_names.is_vocabulary(name):
            others.append(name)
    return tuple(others)


def _is_surely_one(found: Found) -> bool:
    """Whether a file is surely a tokenizer. Any JSON of ids looks like one, so its name counts."""
    is_doubtful = found.format in (FileFormat.VOCAB_JSON, FileFormat.VOCAB_TXT)
    return not is_doubtful or file_names.is_vocabulary(found.name)


def _named_file(bundle: Bundle, name: str) -> Found:
    if file_names.is_config(name):
        raise ExplorerError(f"{name} holds no vocabulary. Give the folder that it is in.")
    if name.lower().endswith(".toml"):
        return Found(FileFormat.RECIPE, name, text_of(name, bundle.read(name)))
    if (found := recognise(name, bundle.read(name))).format in MERGES_ONLY:
        raise ExplorerError(f"{name} holds merges without a vocabulary. Give its whole folder.")
    return found


def _candidates(bundle: Bundle, names: list[str]) -> list[Found]:
    """The files that hold a vocabulary or a recipe, best first. No GGUF file is read yet."""
    candidates = []
    for name in filter(lambda name: not file_names.is_config(name), names):
        is_gguf = file_names.is_gguf(name)
        found = Found(FileFormat.GGUF, name, None) if is_gguf else identify(bundle, name)
        is_stray = found.format == FileFormat.UNREADABLE and not file_names.is_certain(name)
        if not is_stray and found.format not in MERGES_ONLY:
            candidates.append(found)
    return sorted(candidates, key=_preference)


def _preference(found: Found) -> tuple[int, bool, bool]:
    # Mistral's folders hold one model twice, as tokenizer.model and tokenizer.model.v3.
    has_version = file_names.MISTRAL_MODEL.fullmatch(found.name)
    place = list(FileFormat).index(found.format)
    return place, not file_names.is_certain(found.name), not has_version


def tokenizers_in_zip(path: Path) -> list[Member]:
    """Each tokenizer in a zip. With none, the whole zip, whose loading then says what is wrong."""
    bundle, folders = Bundle.of_zip(path), defaultdict(list)
    for name in sorted(bundle.files):
        folders[PurePosixPath(name).parent].append(name)
    members: list[str] = []
    with_recipes: set[PurePosixPath] = set()
    for folder in sorted(folders):
        # What lies beside or below a recipe is its base.
        if with_recipes.isdisjoint(folder.parents):
            found = _candidates(bundle, folders[folder])
            if recipes := [file for file in found if file.format == FileFormat.RECIPE]:
                with_recipes.add(folder)
            members += _members(str(folder), recipes or found)
    labels = [file_names.base_name(member) for member in members]
    return [
        Member(label if labels.count(label) == 1 else member, member)
        for label, member in zip(labels, members, strict=True)
    ] or [Member("", ".")]


def _members(folder: str, found: list[Found]) -> list[str]:
    """The separate tokenizers among a folder's candidates. The folder stands for the best one."""
    ggufs = [file.name for file in found if file.format == FileFormat.GGUF]
    others = [file for file in found if file.name not in ggufs]
    standard = [file.name for file in others if file_names.is_standard(file.name)]
    loose = [f.name for f in others if f.name not in standard and _is_surely_one(f)]
    if standard and others[0].name in loose:
        return [standard[0], *loose, *ggufs]
    if standard:
        return [folder, *loose, *ggufs]
    return [folder, *ggufs] if others and len(loose) <= 1 else [*loose, *ggufs]
