"""Checks of a tokenizer as part of a model's folder. A docstring says what passing means."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import regex

from explorer.doctor.compare.search import find_counterexample
from explorer.doctor.special_checks import marked_tokens
from explorer.doctor.vocabulary_checks import vocabulary_of
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.findings import ExploreSettings, Finding, NotApplicable, by_code
from explorer.invisible import quoted
from explorer.loading import readers
from explorer.loading.source_files import origin_of
from explorer.loading.spec import TRANSFORMERS
from explorer.wording import listed, plural

BOTH_STACKS = ("{}", TRANSFORMERS + "{}")
MOST_TRIED = 500


def _ids(tokenizer: Tokenizer, text: str, bos_eos: bool = False) -> list[int] | None:
    with suppress(ExplorerError):  # The vocabulary may lack the text's letters.
        return tokenizer.tokenize(text, bos_eos=bos_eos).ids.tolist()  # type: ignore[no-any-return]
    return None


def _shown(tokenizer: Tokenizer, ids: list[int] | None) -> str:
    if ids is None:
        return "refused"
    pieces = " ".join(quoted(tokenizer.engine.piece(id_), 20) for id_ in ids[:8])
    return f"{pieces}{' …' if len(ids) > 8 else ''} [{listed(ids, 8)}]".strip()


def beyond_model_vocab(tokenizer: Tokenizer) -> Iterator[Finding]:
    """The model has an embedding for every id."""
    size, vocabulary = tokenizer.facts.model_size, tokenizer.vocabulary
    if size is None or vocabulary is None:
        raise NotApplicable("No config.json gives the model's vocab_size.")
    if beyond := sorted(id_ for id_ in vocabulary.spellings if id_ >= size):
        named = [f"{quoted(vocabulary.piece(id_))} (id {id_})" for id_ in beyond[:4]]
        yield Finding(
            "beyond-model-vocab",
            "error",
            f"config.json gives the model {size:,} embeddings, for ids up to {size - 1:,}. "
            f"Beyond that: {plural(len(beyond), 'token')}, {listed(named + beyond[4:])}. "
            "The model fails on such an id with an index error, or on a GPU a device-side assert.",
            f"Call model.resize_token_embeddings({vocabulary.size}) and save the model again, "
            "or use tokens that it already has.",
            vocabulary.spellings[beyond[0]].decode(errors="replace"),
            opens=ExploreSettings(specials="parse"),
        )


def stack_mismatch(tokenizer: Tokenizer) -> Iterator[Finding]:
    """transformers gives the same ids as the file's own library on the texts tried."""
    if tokenizer.facts.by_transformers:
        raise NotApplicable("transformers loaded it. Check the vocabulary's file to compare them.")
    if tokenizer.facts.transformers_class is None:
        raise NotApplicable("It has no config that would make transformers rebuild it.")
    try:
        other = Tokenizer("transformers", readers.read_with_transformers(origin_of(tokenizer)))
    except ExplorerError as error:
        raise NotApplicable(str(error)) from error

    example = find_counterexample(tokenizer, other)
    bos_eos = example is None
    if example is None:
        example = "a"
        if tokenizer.facts.wrapping is None or _ids(tokenizer, "a", True) == _ids(other, "a", True):
            return
    switch = "With BOS and EOS, " if bos_eos else ""
    ours, theirs = (_shown(one, _ids(one, example, bos_eos)) for one in (tokenizer, other))
    yield Finding(
        "stack-mismatch",
        "warning",
        f"{switch}{quoted(example)} is {ours} by "
        f"{tokenizer.facts.library}, but {theirs} by transformers, which rebuilds it from the "
        f"configs ({tokenizer.facts.transformers_class}). Training and serving may differ.",
        "Use one stack for both. To make transformers follow tokenizer.json, set tokenizer_class "
        "to PreTrainedTokenizerFast, or load it with that class.",
        example,
        opens=ExploreSettings(bos_eos=bos_eos, columns=BOTH_STACKS),
    )


def added_token_splits_words(tokenizer: Tokenizer) -> Iterator[Finding]:
    """No added token is found inside the vocabulary's words."""
    marked, ordinary = marked_tokens(tokenizer), vocabulary_of(tokenizer).ordinary()
    words = b"\0".join(ordinary.values()).decode(errors="replace")
    wordlike = (name for name in marked if regex.fullmatch(r" ?\p{L}[\w ]*", name))
    faults = {}
    for name in islice(wordlike, MOST_TRIED):
        for word in islice(_words_around(name, words), 5):
            ids = _ids(tokenizer, word) or []
            if marked[name] in ids:
                faults[name] = word, ids
                break
    if faults:
        name, (word, ids) = next(iter(faults.items()))
        others = f" So are {listed([quoted(n) for n in faults][1:])}." if len(faults) > 1 else ""
        yield Finding(
            "added-token-splits-words",
            "warning",
            f"The added token {quoted(name)} is found inside other words.{others} {quoted(word)} "
            f"has a token of its own, but is now {_shown(tokenizer, ids)}, which the model has "
            "never seen.",
            "Add it with single_word=True, or learn it as a merge with `extend`.",
            word,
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


def special_strips_whitespace(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Whitespace beside a special or added token is kept."""
    marked = marked_tokens(tokenizer)
    plain = [_ids(tokenizer, text) for text in ("ab", "a b")]
    # A single space proves nothing, as many tokenizers put one before each word anyway.
    space = next((s for s in ("\n", "  ") if _ids(tokenizer, f"a{s}b") not in [*plain, None]), None)
    if space is None:
        raise NotApplicable("It drops or joins whitespace everywhere.")
    faults = {}
    # A mask token stands for a word together with the space before it.
    for name in islice((n for n in marked if n.strip() and "mask" not in n.lower()), MOST_TRIED):
        tight = _ids(tokenizer, f"a.{name}.b")
        spaced = {"after": f"a.{name}{space}.b", "before": f"a.{space}{name}.b"}
        sides = [side for side, text in spaced.items() if _ids(tokenizer, text) == tight]
        if sides and marked[name] in (tight or ()):
            faults[name] = sides, spaced[sides[0]]
    if faults:
        name, (sides, example) = next(iter(faults.items()))
        others = f" So do {listed(list(faults)[1:])}." if len(faults) > 1 else ""
        yield Finding(
            "special-strips-whitespace",
            "warning",
            f"{name} swallows the whitespace {' and '.join(sides)} it.{others} Line breaks and "
            "indentation there never reach the model, though the prompt's text has them.",
            "Add it with lstrip=False and rstrip=False, unless the model was trained this way.",
            example,
        )


CHECKS = by_code(
    beyond_model_vocab, stack_mismatch, added_token_splits_words, special_strips_whitespace
)
