"""Reads a record that is no chat as an `Example`: its sequences, ready for the checks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np

from explorer.core.errors import ExplorerError, ServerUnavailable, Stopped
from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import Tokenization, without_surrogates
from explorer.engines.tokenizer import SpecialsMode, Tokenizer, cached_on_engine
from explorer.prompts.as_in_transformers import as_in_transformers
from explorer.prompts.chat.messages import KNOWN_ROLES, texts_of
from explorer.prompts.chat.rendered_chat import RenderedChat, format_for, model_format
from explorer.prompts.chat.request import MEDIA, Request, is_chat_record, request_of
from explorer.prompts.prompt import touching
from explorer.prompts.subjects import ChatSubject, Continuation, Subject, TaggedWords
from explorer.prompts.trainer.columns import (
    FLAGS,
    FROM_TRAINER,
    IDS,
    IGNORED,
    LOSS_MASKS,
    NUMBER_LISTS,
    ROW,
    SIDES,
    TAGS,
    Record,
    columns_of,
    completion_of,
)
from explorer.prompts.trainer.id_row import IdRow, laid_out, whole_numbers
from explorer.prompts.trainer.id_subject import IdSubject, has_mask, is_encoder

# A chat template or its name, None for the tokenizer's own, or False for none.
Template = str | Literal[False] | None
Shape = Literal["ids", "unlabelled ids", "encoder ids", "chat", "text", "completion", "words"]
# A raw pair's prompt is the first of these. Those of an Alpaca record add to a prompt that is text.
PROMPTS = ("prompt", "messages", "conversations", "question", "instruction", "input")
ALPACA = ("input", "context", "history")
PAIR_TEXTS = {*PROMPTS, *ALPACA, "system"}
PREPARED = {*NUMBER_LISTS, *FLAGS}
CHAT = ("messages", "prompt", "completion", *SIDES, "tools", "chat_template_kwargs")


class TemplateFailed(ExplorerError):
    """The chat template fails on a record, or refuses it."""


class Example(NamedTuple):
    shape: Shape
    # The sequences that reach the model: one, or a pair's two sides, or an input and its target.
    sequences: Sequence[Subject]
    # The same tokens again, for the checks of a prompt with its answers.
    boundaries: Sequence[Continuation] = ()
    is_pair: bool = False
    # The chats that a trainer made the ids from, if those are known.
    origins: Sequence[Subject] = ()

    def length(self) -> int:
        return sum(len(subject.tokens) for subject in self.sequences)

    def trained(self) -> int | None:
        """The number of trained tokens, with any padding that is. None if there is no mask."""
        masks = [subject.trained for subject in self.sequences if subject.trained is not None]
        padding = [one.trained_padding for one in self.sequences if isinstance(one, IdSubject)]
        return int(sum(map(np.count_nonzero, masks))) + sum(map(len, padding)) if masks else None


def rendered(tokenizer: Tokenizer, request: Request, template: Template) -> RenderedChat:
    if template is False:
        raise ExplorerError("This is a chat, which needs a template. Leave the template on.")
    format_ = model_format(tokenizer, template, request.tools is not None)
    try:
        return RenderedChat.of(format_, request)
    except (Stopped, ServerUnavailable):
        raise
    except ExplorerError as error:
        raise TemplateFailed(str(error)) from None


def example_of(
    tokenizer: Tokenizer, value: Any, template: Template, limit: int | None, bos_eos: bool = False
) -> Example | None:
    """The record as an `Example`. None for a chat, and for a record of no known shape."""
    if not isinstance(value, dict):
        return None
    record = columns_of(value)
    if not record.keys().isdisjoint(IDS):
        if template:  # It says where the replies are among the ids.
            tokenizer = _with_template(tokenizer, tokenizer, template)
        example = (_ids if "input_ids" in record else _prepared_pair)(tokenizer, record, limit)
        if origins := _origins(example, record):
            example = example._replace(origins=origins)
        read = PREPARED.difference(_overruled_masks(record))
        return _beside(example, record, read.union(CHAT) if origins else read)
    # Beside a chat or a text, a column such as "chosen": true is only the user's own.
    has_text = isinstance(record.get("text"), str)
    has_sides = all(isinstance(record.get(side), str | list | dict) for side in SIDES)
    if has_sides or (record.keys() & SIDES and not has_text and not is_chat_record(record)):
        return _raw_pair(tokenizer, record, template, limit)
    if template is False and (texts := completion_of(record)):
        prompt, completion = texts
        example = Example("completion", _joined(tokenizer, prompt, [completion], limit, bos_eos))
        answer = "completion" if "completion" in record else "response"
        return _beside(example, record, ("prompt", answer, "chat_template"))
    if is_chat_record(record):
        return None
    if isinstance(record.get("tokens"), list) and (tags := [key for key in TAGS if key in record]):
        try:
            example = Example("words", [_words(tokenizer, record, limit)])
            return _beside(example, record, ("tokens", *tags))
        except ExplorerError:
            if not has_text:  # Beside a text, they may be its ids and its classes.
                raise
    if has_text:
        example = Example("text", _joined(tokenizer, "", [record["text"]], limit, bos_eos))
        return _beside(example, record, ("text", "tokens", *TAGS))
    return None


@cached_on_engine
def _with_template(_: Tokenizer, tokenizer: Tokenizer, template: str) -> Tokenizer:
    return tokenizer.with_template(format_for(tokenizer, template).template)


def _beside(example: Example, record: Record, read: Collection[str]) -> Example:
    """The example, with the record's other columns noted. A second sequence gets only the media."""
    first, *rest = example.sequences
    first.others = {key: value for key, value in record.items() if key not in read}
    for subject in rest:
        subject.others = {key: record[key] for key in MEDIA if key in record}
    return example


def _overruled_masks(record: Record) -> Iterator[str]:
    """The loss masks that leave out a token to which `labels`, which is read, gives a label."""
    labels = record["labels"] if {"input_ids", "labels"} <= record.keys() else None
    if not isinstance(labels, list):
        return
    for key in record.keys() & LOSS_MASKS:
        if any(n != IGNORED and not flag for n, flag in zip(labels, record[key], strict=False)):
            yield key


def _origins(example: Example, record: Record) -> list[Subject]:
    """The chats in a prepared record's raw columns, if its ids are theirs, whole or truncated.

    Rendering takes time, so it is done only for a live trainer, an unknown role or a stray marker.
    """
    if record.keys().isdisjoint(CHAT):
        return []
    sides = [one for one in example.sequences if isinstance(one, IdSubject)]
    turns = record["messages"] if isinstance(record.get("messages"), list) else []
    are_known = (isinstance(turn, dict) and str(turn.get("role")) in KNOWN_ROLES for turn in turns)
    are_odd = (one.departure or (one.turns and one.turns.strays) for one in sides)
    if FROM_TRAINER not in record and all(are_known) and not any(are_odd):
        return []
    raw = {key: record[key] for key in CHAT if isinstance(record.get(key), list | dict)}
    raw |= {"tools": record.get("tools")}
    tokenizer = example.sequences[0].tokenizer
    try:
        if example.is_pair:
            chats = _raw_pair(tokenizer, raw, None, None).sequences
        else:
            chats = [ChatSubject.of(rendered(tokenizer, request_of(raw), None))]
    except (Stopped, ServerUnavailable):
        raise
    except ExplorerError:
        return []  # The ids were made in another way.
    for chat, subject in zip(chats, sides, strict=False):
        ids, mask = subject.tokens.ids, subject.trained
        is_origin = len(ids) and np.array_equal(chat.tokens.ids[: len(ids)], ids)
        if not (is_origin and isinstance(chat, ChatSubject)) or mask is None:
            return []
        cut = np.zeros(len(chat.tokens), bool) if chat.trained is None else chat.trained
        limit = min(len(ids), subject.limit or len(ids)) if len(ids) < len(cut) else subject.limit
        chat.trained, chat.limit = np.concatenate([mask, cut[len(ids) :]]), limit
        chat.others = {key: record[key] for key in MEDIA if key in record}
        subject.origin = chat
    return [one.origin for one in sides if one.origin]


def _ids(tokenizer: Tokenizer, record: Record, limit: int | None) -> Example:
    labels, rows = record.get("labels"), []
    # Beside a loss mask, a `label` is KTO's.
    is_class = isinstance(labels, int | float) or (
        isinstance(record.get("label"), int | float)
        and record.keys().isdisjoint(("labels", *LOSS_MASKS))
    )
    if isinstance(labels, list) and is_encoder(tokenizer):
        target = [label for label in whole_numbers(record, "labels") if label != IGNORED]
        if not has_mask(tokenizer) or len(labels) != len(whole_numbers(record, "input_ids")):
            rows.append(IdRow(target, labels=target))
    if rows or is_class:
        record = {key: column for key, column in record.items() if key != "labels"}
    row = IdRow.of(record)
    subjects = [IdSubject.of(tokenizer, one, limit, record) for one in (row, *rows)]
    if is_class:  # No token is trained, and none should be.
        subjects[0].trained = None
    shape: Shape = "unlabelled ids" if labels is None and row.labels is None else "ids"
    shape = "encoder ids" if is_encoder(tokenizer) else shape
    return Example(shape, subjects, _boundaries(subjects[:1], record.get("prompt")))


def _prepared_pair(tokenizer: Tokenizer, record: Record, limit: int | None) -> Example:
    sides = []
    for side in SIDES:
        row, columns = _side_row(record, side), {"completion": record.get(side)}
        columns |= {key: record[key] for key in (*FLAGS, *MEDIA) if key in record}
        sides.append(IdSubject.of(tokenizer, row, limit, columns))
        sides[-1].place = f" of the {side} side"
        if row.labels is None:  # A reward model learns to write no token.
            sides[-1].trained = None
    return Example("ids", sides, _boundaries(sides, record.get("prompt")), is_pair=True)


def _side_row(record: Record, side: str) -> IdRow:
    """One side of a pair: a whole row with labels or a mask, or an answer after `prompt_ids`."""
    row = {key: record[name] for key in ROW if (name := f"{side}_{key}") in record}
    ids = whole_numbers(record, f"{side}_input_ids" if "input_ids" in row else f"{side}_ids")
    row["input_ids"] = ids
    if "prompt_ids" in record and row.keys().isdisjoint(("labels", *LOSS_MASKS)):
        prompt = whole_numbers(record, "prompt_ids")
        return IdRow(prompt + ids, [1] * len(prompt + ids), [IGNORED] * len(prompt) + ids)
    return IdRow.of({"attention_mask": [1] * len(ids)} | row)


def _raw_pair(
    tokenizer: Tokenizer, record: Record, template: Template, limit: int | None
) -> Example:
    if absent := [side for side in SIDES if side not in record]:
        raise ExplorerError(f"The pair has no {absent[0]} side. Give both chosen and rejected.")
    record = {str(k).lower() if str(k).lower() in PAIR_TEXTS else k: v for k, v in record.items()}
    prompt = next((record.pop(key) for key in PROMPTS if key in record), "")
    answers = [record.pop(side) for side in SIDES]
    is_plain = not template and all(isinstance(text, str) for text in (prompt, *answers))
    keys = record.keys() & ((*ALPACA, "system") if is_plain else ALPACA)
    if keys and isinstance(prompt, str):
        more = {key: record.pop(key) for key in keys}
        turns = list(request_of({"instruction": prompt, **more}).messages)
        texts = [text for turn in turns for text in texts_of(turn) if text]
        prompt = "\n\n".join(texts) if is_plain else turns
    if is_plain:
        sides = _joined(tokenizer, prompt, answers, limit)
        return _beside(Example("completion", sides, is_pair=True), record, ["chat_template"])
    answers = [[answer] if isinstance(answer, dict) else answer for answer in answers]
    if all(isinstance(answer, list) and len(answer) > 1 for answer in answers):
        shared = min(common_prefix_length(*answers), *(len(answer) - 1 for answer in answers))
        if shared and not (prompt and isinstance(prompt, list)):  # Each side is a whole chat.
            prompt, answers = answers[0][:shared], [answer[shared:] for answer in answers]
    # These would be taken for the chat itself.
    others = {key: item for key, item in record.items() if key not in (*PROMPTS, "conversation")}
    requests = [request_of(others | {"prompt": prompt or [], "completion": one}) for one in answers]
    chats = [rendered(tokenizer, request, template) for request in requests]
    format_, asked = chats[0].format_, requests[0].messages[: requests[0].completion_from]
    alone = (
        format_.variant(requests[0], messages=asked, add_generation_prompt=True) if asked else None
    )
    subjects = [ChatSubject.of(chat, limit=limit) for chat in chats]
    boundaries = _boundaries(subjects, format_.tokens(alone) if alone else None)
    for boundary, request in zip(boundaries, requests, strict=True):
        boundary.answer = request.messages[request.completion_from :]
    return _beside(Example("chat", subjects, boundaries, is_pair=True), record, others)


def _boundaries(sides: Sequence[Subject], prompt: Any) -> list[Continuation]:
    """Each side with its prompt and the other side. The prompt is tokens, a text, or unknown."""
    tokenizer, first, last = sides[0].tokenizer, sides[0].tokens, sides[-1].tokens
    if isinstance(prompt, str):
        prompt = laid_out(tokenizer, _opening(as_in_transformers(tokenizer), prompt).ids.tolist())
    if not isinstance(prompt, Tokenization):
        prompt = None
    others = [last, first] if len(sides) == 2 else [None] if prompt else []
    return [
        Continuation(tokenizer, side.tokens, None, side.limit, prompt=prompt, other=other)
        for side, other in zip(sides, others, strict=False)
    ]


def _encoded(tokenizer: Tokenizer, text: str, bos_eos: bool = False) -> Tokenization:
    """A text's tokens, with whatever the post-processor adds, as in `tokenizer(text)`."""
    facts = tokenizer.facts
    specials: SpecialsMode = "text" if facts.chat_specials == "text" else "parse"
    return tokenizer.tokenize(text, specials, bos_eos or facts.wrapping is not None)


def _opening(tokenizer: Tokenizer, prompt: str, bos_eos: bool = False) -> Tokenization:
    """A prompt's tokens, without any that the post-processor puts after a text."""
    tokens = _encoded(tokenizer, prompt, bos_eos)
    appended = len(tokenizer.wrapping()[1]) if bos_eos or tokenizer.facts.wrapping else 0
    return replace(tokens, ids=tokens.ids[: len(tokens) - appended])


def _joined(
    tokenizer: Tokenizer, prompt: str, answers: list[str], limit: int | None, bos_eos: bool = False
) -> list[Continuation]:
    """The prompt with each answer and EOS, trained from where its ids leave the prompt's own."""
    tokenizer = as_in_transformers(tokenizer)
    bos, eos = (
        tokenizer.facts.template_variables.get(name, "") for name in ("bos_token", "eos_token")
    )
    is_ended = (bos_eos or tokenizer.facts.wrapping) and tokenizer.wrapping()[1]
    texts = [prompt + (text if is_ended else text.removesuffix(eos) + eos) for text in answers]
    sides = [_encoded(tokenizer, text, bos_eos) for text in texts]
    alone = _opening(tokenizer, prompt, bos_eos) if prompt else None
    # With no prompt, that of a pair is the start that its two sides share.
    given = [*sides, alone] if alone else sides if len(sides) > 1 else []
    start = min((common_prefix_length(given[-1].ids, one.ids) for one in given), default=0)
    subjects = []
    for at, (answer, tokens) in enumerate(zip(answers, sides, strict=True)):
        trained = np.arange(len(tokens)) >= (start if prompt or answer else len(tokens))
        own = [prompt, answer] if prompt else [answer]
        own = [text.removeprefix(bos).removesuffix(eos) for text in own]
        other = sides[1 - at] if len(sides) > 1 else None
        subjects.append(
            Continuation(tokenizer, tokens, trained, limit, own, prompt=alone, other=other)
        )
    return subjects


def _words(tokenizer: Tokenizer, record: Record, limit: int | None) -> TaggedWords:
    """The words joined by spaces, with each one's first token trained."""
    words, key = record["tokens"], next(key for key in TAGS if key in record)
    if not all(isinstance(word, str) for word in words):
        raise ExplorerError("tokens is not a list of words. Give only words, or only ids.")
    if not isinstance(record[key], list) or len(record[key]) != len(words):
        raise ExplorerError(f"{key} is not as long as tokens. Give one tag for each word.")
    tokenizer = as_in_transformers(tokenizer)
    tokens = _encoded(tokenizer, " ".join(words))
    sizes = [len(without_surrogates(word)[1]) for word in words]
    starts = accumulate((size + 1 for size in sizes), initial=0)
    spans = [(start, start + size) for start, size in zip(starts, sizes, strict=False)]
    trained, lost = np.zeros(len(tokens), bool), []
    for index, span in enumerate(spans):
        own = touching(tokens, *span)
        if (tokens.ends[own] > tokens.starts[own]).any():
            trained[own.start] = True
        else:
            lost.append((index, span))
    return TaggedWords(tokenizer, tokens, trained, limit, lost_words=lost)
