"""Traces a text through the stages of a `tokenizer.json`, for explanations."""

import json
from collections.abc import Iterator
from functools import cached_property

import tokenizers

from explorer.engines.steps import Trace, Unigram, Word, longest_matches, merge_by_rank


class Tracer:
    def __init__(self, library: tokenizers.Tokenizer) -> None:
        self._library = library
        description = json.loads(library.to_str())
        self._model = description["model"]
        self._ids: dict[str, int] = library.get_vocab(with_added_tokens=False)
        self._added = library.get_added_tokens_decoder()
        # A "first" word-start marker goes only before the very start of the text.
        later = json.dumps(description["pre_tokenizer"]).replace('"first"', '"never"')
        shell = (
            f'{{"model": {{"type": "BPE", "vocab": {{}}, "merges": []}}, "pre_tokenizer": {later}}}'
        )
        self._later_pre_tokenizer = tokenizers.Tokenizer.from_str(shell).pre_tokenizer

    def trace(self, text: str, library: tokenizers.Tokenizer) -> Trace:
        """The steps for a text. Added tokens are cut out first: before the normalizer, or after."""
        found = list(self._added_tokens(text, library))
        traces, position = [], 0
        raw = [match for match in found if not self._added[match[2]].normalized]
        for start, end, id_ in [*raw, (len(text), len(text), None)]:
            inner = [match[2] for match in found if position <= match[0] < start]
            traces.append(self._stretch(text[position:start], inner, first=position == 0))
            if id_ is not None:
                traces.append(Trace(text[start:end], [Word.added(self._added[id_].content, id_)]))
            position = end
        return Trace.joined(traces)

    def _added_tokens(
        self, text: str, library: tokenizers.Tokenizer
    ) -> Iterator[tuple[int, int, int]]:
        encoding = library.encode(text, add_special_tokens=False)
        for id_, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            token = self._added.get(id_)
            if token is None or (token.special and library.encode_special_tokens):
                continue
            typed = self._normalize(text[start:end]) if token.normalized else text[start:end]
            if token.content in typed or self._normalize(token.content) in typed:
                yield start, end, id_

    def _normalize(self, text: str) -> str:
        normalizer = self._library.normalizer
        return str(normalizer.normalize_str(text)) if normalizer else text

    def _stretch(self, text: str, added_ids: list[int], first: bool) -> Trace:
        rest = normalized = self._normalize(text)
        words = []
        for id_ in added_ids:
            token = self._added[id_]
            before, _, rest = rest.partition(self._normalize(token.content))
            words += self._words(before.rstrip() if token.lstrip else before, first)
            words.append(Word.added(token.content, id_))
            rest, first = rest.lstrip() if token.rstrip else rest, False
        return Trace(normalized, words + self._words(rest, first))

    def _words(self, text: str, first: bool) -> list[Word]:
        pre_tokenizer = self._library.pre_tokenizer if first else self._later_pre_tokenizer
        if not text:
            return []
        words = [w for w, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]
        methods = {"BPE": self._bpe, "WordPiece": self._wordpiece, "Unigram": self._unigram}
        return list(map(methods.get(self._model["type"], self._lookup), words))

    def _lookup(self, word: str) -> Word:
        return Word(word, "lookup", [self._ids[word if word in self._ids else self._unknown]])

    @property
    def _unknown(self) -> str:
        return str(self._model["unk_token"])

    @cached_property
    def _merges(self) -> dict[tuple[str, str], tuple[int, str]]:
        cut = len(self._model["continuing_subword_prefix"] or "")
        return {(a, b): (rank, a + b[cut:]) for rank, (a, b) in enumerate(self._model["merges"])}

    def _bpe(self, word: str) -> Word:
        model, fallbacks = self._model, {}
        symbols: list[str] = []
        for place, character in enumerate(word):
            prefix = model["continuing_subword_prefix"] if place > 0 else None
            suffix = model["end_of_word_suffix"] if place == len(word) - 1 else None
            symbol = (prefix or "") + character + (suffix or "")
            if symbol in self._ids:
                symbols.append(symbol)
                continue
            spelled = [f"<0x{byte:02X}>" for byte in symbol.encode()]
            if not (model["byte_fallback"] and all(piece in self._ids for piece in spelled)):
                spelled = [self._unknown] if model["unk_token"] else []
            fallbacks[symbol] = spelled
            if not (model["fuse_unk"] and symbols[-1:] == spelled == [self._unknown]):
                symbols += spelled
        parts, merges = merge_by_rank(symbols, lambda a, b: self._merges.get((a, b)), str)
        if model["ignore_merges"] and word in self._ids and parts != [word]:
            return self._lookup(word)
        ids = [self._ids[part] for part in parts]
        return Word(word, "merges", ids, symbols, merges, fallbacks=fallbacks)

    def _wordpiece(self, word: str) -> Word:
        matches = []
        if len(word) <= self._model["max_input_chars_per_word"]:
            matches = longest_matches(word, self._ids, self._model["continuing_subword_prefix"])
        pieces = [match.piece for match in matches if match.piece]
        if not matches or len(pieces) < len(matches):
            pieces = [self._unknown]
        return Word(word, "longest", [self._ids[piece] for piece in pieces], matches=matches)

    @cached_property
    def _scorer(self) -> Unigram:
        return Unigram(dict(self._model["vocab"]))

    def _unigram(self, word: str) -> Word:
        tokens, data = self._library.model.tokenize(word), word.encode()
        # Byte-fallback tokens repeat their character's offsets.
        chosen = [data[a:b].decode() for a, b in dict.fromkeys(token.offsets for token in tokens)]
        splits = self._scorer.splits(word, chosen)
        return Word(word, "likeliest", [token.id for token in tokens], splits=splits)
