"""The page's calls that find the tokens which straddle two lexemes of source code."""

from typing import Any

from explorer import worker
from explorer.runtime import policy
from explorer.tools import lexemes, syntax
from explorer.web.backend.visitors import Name, Selection, Visitor
from explorer.web.explore.columns import AtRevision, settled
from explorer.worker import Task


class InLanguage(AtRevision):
    lexer: Name


def lexers(visitor: Visitor, request: Selection) -> dict[str, list[str]]:
    return {"names": lexemes.lexer_names()}


def straddling(visitor: Visitor, request: InLanguage) -> dict[str, Any]:
    return {"indexes": straddling_indexes(visitor, request, request.lexer)}


def straddling_indexes(visitor: Visitor, request: AtRevision, lexer: str) -> dict[str, list[int]]:
    """For each column, the indexes of the tokens that hold parts of two lexemes."""
    source, limits = visitor.revision_at(request.revision).shared_text, policy.current()
    if source is None:
        return {}
    fix = "Measure it in the Files tab."
    policy.require_size("The text to mark", len(source), limits.lexed_bytes, fix)
    # A lexer is regular expressions, and some take for ever on some texts.
    found = worker.run(Task.LEX, lexemes.lexemes_of, source, lexer, size=2 * len(source))
    return {
        column.name: syntax.straddling(found, column.prompt.tokens).tolist()
        for column in settled(visitor, request, request.tokenizers)
        if column.prompt
    }


CALLS = [lexers, straddling]
