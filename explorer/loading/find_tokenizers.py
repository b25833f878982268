"""Tells apart the tokenizers among files that were given together."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from explorer.loading import file_names
from explorer.loading.bundle import Bundle
from explorer.loading.formats import FileFormat, survey

# Any JSON of names and numbers passes for one of these, so only a usual name makes it a rival.
DOUBTFUL = (FileFormat.VOCAB_JSON, FileFormat.VOCAB_TXT)


class Member(NamedTuple):
    # Its folder's or file's name. Empty for the top folder.
    label: str
    # What `Bundle.narrowed` and `Spec.member` take.
    member: str


def tokenizers_in_zip(path: Path) -> list[Member]:
    """Never none: where there is no tokenizer, loading the whole says so."""
    bundle, folders = Bundle.of_zip(path), defaultdict(list)
    for name in sorted(bundle.files):
        folders[PurePosixPath(name).parent].append(name)
    members: list[str] = []
    with_recipes: set[PurePosixPath] = set()
    for folder in sorted(folders):
        # What lies beside or below a recipe is its base.
        if with_recipes.isdisjoint(folder.parents):
            found, are_recipes = _members(bundle, str(folder), folders[folder])
            members += found
            if are_recipes:
                with_recipes.add(folder)
    labels = [file_names.base_name(member) for member in members]
    return [
        Member(label if labels.count(label) == 1 else member, member)
        for label, member in zip(labels, members, strict=True)
    ] or [Member("", ".")]


def _members(bundle: Bundle, folder: str, files: list[str]) -> tuple[list[str], bool]:
    """The tokenizers directly in a folder, and whether they are recipes."""
    ggufs = [name for name in files if file_names.is_gguf(name) and file_names.has_vocabulary(name)]
    others = [name for name in files if not file_names.is_gguf(name)]
    found, problems = survey(bundle, [n for n in others if not file_names.is_companion(n)])
    if recipes := [file.name for file in found if file.format == FileFormat.RECIPE]:
        return ([folder] if len(recipes) == 1 else recipes), True
    # A damaged one has its column too, which says what is wrong.
    damaged = [
        name
        for name in problems
        if file_names.VOCABULARY_NAME.fullmatch(file_names.base_name(name))
    ]
    every = [file.name for file in found if file.format != FileFormat.MERGES] + damaged
    doubtful = {file.name for file in found if file.format in DOUBTFUL}
    standard = [name for name in every if file_names.STANDARD.fullmatch(file_names.base_name(name))]
    loose = [name for name in every if name not in standard and name not in doubtful]
    if standard or len(loose) == 1 or (every and not loose):
        return [folder, *(loose if standard else ()), *ggufs], False
    return [*loose, *ggufs], False
