"""Whether the weights in a folder are those of a given tokenizer."""

from collections.abc import Sequence
from contextlib import suppress

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import readable
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.model.checkpoint import Excerpt
from explorer.runtime import policy
from explorer.web.backend.uploads import Upload, store
from explorer.web.backend.visitors import Visitor
from explorer.worker import Task

# The share of ids that may differ, since a fine-tuner renames a few spare tokens.
RENAMED = 0.01
# Models pad their embedding: by up to this share of the vocabulary, or up to these few rows.
PADDING, PADDING_ROWS = 0.05, 128
FIX = "Add that model's folder with + your own, and choose it under Tokenizer."


def require_match(visitor: Visitor, name: str, files: Sequence[Upload], excerpt: Excerpt) -> bool:
    """Refuses another tokenizer's weights. `files` are those of the tokenizer beside them.

    Returns whether that tokenizer could be compared, or else only the number of rows.
    """
    spec = visitor.spec(name)
    if theirs := _tokens_in(visitor, files):
        ours = worker.run(Task.QUERY, _tokens, spec)
        shared = sorted(ours.keys() & theirs.keys())
        differing = [id_ for id_ in shared if ours[id_] != theirs[id_]]
        if len(differing) > RENAMED * len(shared):
            there, here = (repr(readable(tokens[differing[0]])) for tokens in (theirs, ours))
            raise ExplorerError(
                f"Those weights are not for {name}: id {differing[0]} is {there} in the folder's "
                f"tokenizer, and {here} in {name}. {FIX}"
            )
        return True
    size = visitor.loading(spec).result().facts.size or 0
    # An adapter's tensors may hold only a few rows.
    rows = size if excerpt.adapter_config else excerpt.tensors[0].shape[0]
    if abs(rows - size) > max(PADDING * size, PADDING_ROWS):
        raise ExplorerError(
            f"Those weights are not for {name}: they have {rows:,} rows, and it has {size:,} "
            f"tokens. {FIX}"
        )
    return False


def _tokens(tokenizer: Tokenizer) -> dict[int, bytes]:
    return tokenizer.required_vocabulary().ordinary()


def _tokens_in(visitor: Visitor, files: Sequence[Upload]) -> dict[int, bytes]:
    """The tokens of the tokenizer in these files, or none if it does not load."""
    path = store(visitor, files, policy.current().tokenizer_bytes)
    spec = Spec("upload", str(path), "the folder's tokenizer")
    try:
        with suppress(ExplorerError):
            return worker.run(Task.QUERY, _tokens, spec) if files else {}
        return {}
    finally:
        worker.stop(spec)
        visitor.delete(path)
