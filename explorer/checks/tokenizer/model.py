"""Checks of a tokenizer as part of a model's folder."""

from collections.abc import Iterator
from itertools import islice

import regex

from explorer.checks.probe_texts import ids_or_none
from explorer.checks.registry import PARSED, REGISTRY, Fault, skipping_refusal
from explorer.checks.tokenizer.chat_template import tool_call_specials
from explorer.checks.tokenizer.special_tokens import (
    WORD,
    marked_tokens,
    require_readable,
    typed_ids,
)
from explorer.core.findings import NotApplicable, NotChecked
from explorer.core.wording import listed, plural, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.model.judge import named

CHECKS = REGISTRY["model"]
# As in <tool_call>, <|tool_calls_begin|> and [TOOL_CALLS].
TOOL_MARKER = regex.compile(r"(tool|function).?call", regex.I)


def shown_ids(tokenizer: Tokenizer, ids: list[int] | None) -> str:
    if ids is None:
        return "refused"
    pieces = " ".join(quoted(tokenizer.engine.piece(id_), 20) for id_ in ids[:8])
    return f"{pieces}{' …' if len(ids) > 8 else ''} [{listed(ids, 8)}]".strip()


@CHECKS.add(
    "error", "Resize the model's embeddings.", passes="The model has an embedding for every id."
)
def beyond_model_vocab(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A token's id is not below `vocab_size` in the model's `config.json`."""
    require_readable(tokenizer, "config.json")
    if (size := tokenizer.facts.model_size) is None:
        raise NotApplicable("No config.json gives the model's vocab_size.")
    vocabulary = tokenizer.required_vocabulary(NotChecked)
    if beyond := sorted(id_ for id_ in vocabulary.spellings if id_ >= size):
        yield Fault(
            f"config.json gives the model {size:,} embeddings, for ids up to {size - 1:,}. "
            f"Beyond that: {plural(len(beyond), 'token')}, {named(tokenizer, beyond)}. "
            "The model fails on such an id with an index error, or on a GPU a device-side assert.",
            f"Call model.resize_token_embeddings({vocabulary.size}) and save the model again, "
            "or use tokens that it already has.",
            example=vocabulary.spellings[beyond[0]].decode(errors="replace"),
            opens=PARSED,
        )


@CHECKS.add(
    "warning",
    "Add it to eos_token_id in generation_config.json.",
    passes="Generation stops at the tokenizer's EOS token.",
)
def eos_not_a_stop(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The tokenizer's EOS is not among the model's stop ids."""
    require_readable(tokenizer, "generation_config.json")
    facts, eos = tokenizer.facts, tokenizer.role_id("eos")
    if eos is None or not facts.stop_ids:
        raise NotApplicable("The files do not name both an EOS token and the model's stop ids.")
    if eos not in facts.stop_ids:
        stops = [f"{tokenizer.engine.piece(id_)} (id {id_})" for id_ in facts.stop_ids]
        yield Fault(
            f"The tokenizer's EOS is {facts.roles['eos']} (id {eos}), but by {facts.stop_source} "
            f"generation stops only at {listed(stops)}. A trainer ends each text with EOS, so a "
            "tuned model will run on past its answer.",
            f"Add {eos} to eos_token_id in generation_config.json.",
            example=facts.roles["eos"],
            opens=PARSED,
        )


@CHECKS.add(
    "warning",
    "Add the markers with special=False, or decode with skip_special_tokens=False.",
    passes="No marker of a tool call is a special token, which decoding may skip.",
)
def tool_marker_special(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A tool call's marker is a special token, by the template or by the marker's name."""
    if tokenizer.facts.maker and not tokenizer.facts.template:
        raise NotApplicable("The server, or the model maker's library, reads the tool calls.")
    marked_tokens(tokenizer)  # Raises if none are known.
    in_calls = tool_call_specials(tokenizer)
    names = [n for n in tokenizer.facts.specials if n in in_calls or TOOL_MARKER.search(n)]
    if names:
        yield Fault(
            f"A tool call is marked by {listed(names)}, which skip_special_tokens=True removes "
            "from the output. A parser that looks for the marker then finds no call.",
            example=names[0],
            opens=PARSED,
        )


@CHECKS.add(
    "warning",
    "Add it with single_word=True, or learn it as a merge with `extend`.",
    passes="No added token that was tried is found inside the vocabulary's words.",
)
def added_token_splits_words(tokenizer: Tokenizer) -> Iterator[Fault]:
    """An added token is found inside a word that has a token of its own."""
    marked = marked_tokens(tokenizer)
    ordinary = tokenizer.required_vocabulary(NotChecked).ordinary()
    words = b"\0".join(ordinary.values()).decode(errors="replace")
    wordlike = (name for name in marked if WORD.fullmatch(name))
    faults = {}
    for name in wordlike:
        for word in islice(_words_around(name, words), 5):
            ids = ids_or_none(tokenizer, word) or []
            if marked[name] in ids:
                faults[name] = word, ids
                break
    if faults:
        name, (word, ids) = next(iter(faults.items()))
        others = f" So are {listed([quoted(n) for n in faults][1:])}." if len(faults) > 1 else ""
        yield Fault(
            f"The added token {quoted(name)} is found inside other words.{others} {quoted(word)} "
            f"has a token of its own, but is now {shown_ids(tokenizer, ids)}, which the model has "
            "never seen.",
            example=word,
        )


def _words_around(name: str, words: str) -> Iterator[str]:
    """The tokens that hold this text with more letters beside it. `words` has NULs between."""
    at = words.find(name)
    while at >= 0:
        end = at + len(name)
        if words[at - 1 : at].isalpha() or words[end : end + 1].isalpha():
            start, stop = words.rfind("\0", 0, at) + 1, words.find("\0", end)
            yield words[start : stop if stop >= 0 else None]
        at = words.find(name, end)


@CHECKS.add(
    "warning",
    "Add it with lstrip=False and rstrip=False, unless the model was trained this way.",
    passes="Whitespace is kept beside each special or added token that was tried.",
)
def special_strips_whitespace(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A special or added token swallows the whitespace beside it. Mask tokens are meant to."""
    marked = marked_tokens(tokenizer)

    def ids(text: str) -> list[int] | None:
        with skipping_refusal():
            return typed_ids(tokenizer, text)
        return None

    # A single space proves nothing, as many tokenizers put one before each word anyway.
    spaces = [s for s in ("\n", "  ") if ids(f"a{s}b") not in (ids("ab"), ids("a b"), None)]
    if not spaces:
        raise NotApplicable("It drops or joins whitespace everywhere.")
    # A library's token swallows any whitespace or none, but a class may strip only spaces.
    spaces = spaces if tokenizer.facts.is_users_class else spaces[:1]
    faults: dict[str, tuple[list[str], str]] = {}
    # A mask token stands for a word together with the space before it.
    for name in (name for name in marked if name.strip() and "mask" not in name.lower()):
        tight = ids(f"a.{name}.b")
        for space in spaces if marked[name] in (tight or ()) else ():
            spaced = {"after": f"a.{name}{space}.b", "before": f"a.{space}{name}.b"}
            if sides := [side for side, text in spaced.items() if ids(text) == tight]:
                faults.setdefault(name, (sides, spaced[sides[0]]))
    if faults:
        name, (sides, example) = next(iter(faults.items()))
        others = f" So do {listed(list(faults)[1:])}." if len(faults) > 1 else ""
        yield Fault(
            f"{name} swallows the whitespace {' and '.join(sides)} it.{others} Line breaks and "
            "indentation there never reach the model, though the prompt's text has them.",
            "Encode the text between special tokens as it is, with no strip()."
            if tokenizer.facts.is_users_class
            else "",
            example=example,
            opens=PARSED,
        )
