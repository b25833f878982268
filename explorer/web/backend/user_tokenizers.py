"""A visitor's own tokenizers: their names, and those that come from files."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.loading import catalogue, file_names, find_tokenizers
from explorer.loading.build import NeedsPattern
from explorer.loading.spec import TRANSFORMERS, Spec
from explorer.runtime import policy
from explorer.web.backend.uploads import Upload, store
from explorer.web.backend.visitors import Name, Visitor
from explorer.worker import Task


def add_files(visitor: Visitor, uploads: Sequence[Upload], name: str) -> str:
    """Adds the one tokenizer in these files, and returns its name: `name`, if that is free."""
    with _stored(visitor, uploads) as path:
        return add(visitor, Spec("upload", path, free_name(visitor, name))).name


def add_each(visitor: Visitor, uploads: Sequence[Upload]) -> tuple[list[Spec], list[str]]:
    """Adds each tokenizer in these files that loads. Also says what is wrong with the others."""
    added, problems, limits = [], [], policy.current()
    with _stored(visitor, uploads) as path:
        members = worker.run(Task.READ_TOKENIZERS, find_tokenizers.tokenizers_in_zip, Path(path))
        for label, member in members[: limits.columns]:
            name = free_name(visitor, label or _label(uploads, [other for _, other in members]))
            spec = Spec("upload", path, name, member=member)
            try:
                added.append(add(visitor, spec))
            except NeedsPattern:  # Its column asks for one.
                define(visitor, spec)
                added.append(spec)
            except ExplorerError as error:
                problems.append(f"{name}: {error}" if len(members) > 1 else str(error))
    if surplus := ", ".join(label for label, _ in members[limits.columns :]):
        problems.append(f"There are at most {limits.columns} columns. Left out: {surplus}.")
    return added, problems


def restore_files(visitor: Visitor, uploads: Sequence[Upload], members: Mapping[str, str]) -> None:
    """Restores saved tokenizers under their names. Each loads only when it is a column."""
    with _stored(visitor, uploads) as path:
        for name, member in members.items():
            require_plain(name)
            define(visitor, Spec("upload", path, name, member=member))


@contextmanager
def _stored(visitor: Visitor, uploads: Sequence[Upload]) -> Iterator[str]:
    """The uploads' zip, which is deleted unless the block defines a tokenizer from it."""
    if not uploads:
        raise ExplorerError("No file was given. Choose the tokenizer's files.")
    path = str(store(visitor, uploads, policy.current().tokenizer_bytes))
    try:
        with visitor.own_lock:
            yield path
    finally:
        delete_if_unused(visitor, path)


def _label(uploads: Sequence[Upload], members: Sequence[str]) -> str:
    """A name for a tokenizer uploaded as loose files: its main file's, or "" if in doubt."""
    given = [PurePosixPath(upload.name).name for upload in uploads if upload.name not in members]
    mains = [name for name in given if not file_names.COMPANION.fullmatch(name)] or given
    preferred = [name for name in mains if name.endswith(".toml")]
    preferred += [name for name in mains if name == "tokenizer.json" or len(mains) == 1]
    return preferred[0] if preferred else ""


def add(visitor: Visitor, spec: Spec) -> Spec:
    """Loads a tokenizer, and defines its name only if that succeeds."""
    _require_room(visitor, spec.name)
    try:
        visitor.loading(spec).result()
        define(visitor, spec)
    except ExplorerError:
        worker.stop(spec)
        raise
    return spec


def define(visitor: Visitor, spec: Spec) -> None:
    """Makes `spec.name` mean this spec, also in the recipes that build on that name."""
    _require_room(visitor, spec.name)
    earlier = visitor.own.get(spec.name)
    with _stopping_outdated(visitor), visitor.lock:
        visitor.require_present()
        visitor.own[spec.name] = spec
    if earlier:
        delete_if_unused(visitor, earlier.location)


def _require_room(visitor: Visitor, name: str) -> None:
    most = policy.current().visitor_tokenizers
    if name not in visitor.own and len(visitor.own) >= most:
        raise ExplorerError(f"You may keep {most} tokenizers. Delete one under + tokenizer.")


def chain(spec: Spec) -> Iterator[Spec]:
    """The spec, then its base, then that one's base, and so on."""
    yield spec
    if spec.base:
        yield from chain(spec.base)


@contextmanager
def _stopping_outdated(visitor: Visitor) -> Iterator[None]:
    """Stops the workers of each tokenizer whose name means another one after the block."""
    before = visitor.specs()
    yield
    for spec in set(before.values()) - set(visitor.specs().values()):
        worker.stop(spec)


def reload(visitor: Visitor, name: Name) -> None:
    """Tries a failed load again, or has every page pick up edits to a launched file."""
    spec = visitor.spec(name).unedited
    visitor.loads.pop(spec, None)
    *_, root = chain(spec)
    if root.source not in ("code", "path"):
        return
    edition = uuid.uuid4().hex

    def renewed(other: Spec) -> Spec:
        if other.base:
            return replace(other, base=renewed(other.base))
        # Any file may be a recipe that builds on this one.
        is_stale = other == root or other.source == root.source == "path"
        return replace(other, edition=edition) if is_stale else other

    with _stopping_outdated(visitor):
        visitor.launched |= {name: renewed(other) for name, other in visitor.launched.items()}


def delete(visitor: Visitor, unwanted: Sequence[str]) -> None:
    specs = visitor.specs()
    for name, spec in specs.items():
        bases = [base.name for base in chain(spec) if base.name in unwanted]
        if bases and name not in unwanted:
            raise ExplorerError(f"{name} builds on {bases[0]}. Delete that recipe first.")
    for name in unwanted:
        if found := visitor.own.pop(name, None):
            worker.stop(specs[name])
            visitor.recipes.pop(name, None)
            delete_if_unused(visitor, found.location)


def delete_if_unused(visitor: Visitor, location: str) -> None:
    is_used = any(spec.location == location for spec in list(visitor.own.values()))
    if not is_used and Path(location) in visitor.stored:
        visitor.delete(Path(location))


def plain_name(wanted: str) -> str:
    """A name that cannot be mistaken for a Hub repo, a catalogue entry or `transformers:NAME`."""
    name = " ".join(wanted.replace("/", " ").split()) or "my-tokenizer"
    # The catalogue takes any name that starts as an OpenAI model's does, so no suffix would do.
    return f"my {name}" if catalogue.find(name) or name.startswith(TRANSFORMERS) else name


def require_plain(name: str) -> None:
    if name != plain_name(name):
        raise ExplorerError(f"The name {name} now means another tokenizer. Add yours again.")


def free_name(visitor: Visitor, wanted: str) -> str:
    name = stem = plain_name(wanted[:60])
    number = 1
    while name in visitor.own or name in visitor.launched:
        number += 1
        name = f"{stem} ({number})"
    return name
