"""The checks of a trainer's own ids and labels."""

from collections.abc import Iterator

from explorer.checks.record import chat_checks, token_checks
from explorer.checks.registry import REGISTRY, Fault
from explorer.core.errors import ExplorerError
from explorer.core.findings import NotApplicable, Severity
from explorer.core.tokens import CODE, Kind, text_at
from explorer.core.wording import quoted
from explorer.prompts.trainer.columns import IGNORED
from explorer.prompts.trainer.id_subject import IdSubject, is_encoder
from explorer.prompts.trainer.mask_rule import Account
from explorer.prompts.trainer.reencoding import difference_of

CHECKS = REGISTRY["ids"]
HAS_A_CAUSE = "Another finding names the cause."
UNMARKED_JOINS = "Examples are packed with nothing to mark their joins."


def _fault(subject: IdSubject, index: int, message: str) -> Fault:
    """A fault at one of the subject's tokens. Its place in the row replaces the message's "{}"."""
    span = subject.tokens.starts.item(index), subject.tokens.ends.item(index)
    place = f"index {subject.offset + index}{subject.place}"
    return Fault(message.replace("{}", place, 1), spans=[span])


def _fault_at_byte(subject: IdSubject, byte: int, message: str) -> Fault:
    index = int(subject.tokens.ends.searchsorted(byte, "right"))
    return _fault(subject, min(index, len(subject.tokens) - 1), message)


def _account(subject: IdSubject) -> Account | None:
    """What the mask trains, if the row is a chat whose labels are its own ids."""
    is_chat = subject.markers.why_unknown or (subject.turns and subject.turns.is_chat)
    return subject.account if subject.is_causal and is_chat else None


@CHECKS.add(
    "error",
    "Prepare the data with this tokenizer, and resize the embedding after adding tokens.",
    passes="each id is in range",
)
def id_out_of_range(subject: IdSubject) -> Iterator[Fault]:
    """An id is outside the vocabulary or the model's embedding, so training crashes."""
    tokens, tokenizer = subject.tokens, subject.tokenizer
    rows = tokenizer.facts.model_size or 2**63 - 1
    suspect = (tokens.kind_codes == CODE[Kind.UNKNOWN]) | (tokens.ids >= rows)
    if subject.columns is not None:  # Pasted ids may be a row of labels.
        suspect |= tokens.ids == IGNORED
    numbers = [(at, "id", tokens.ids.item(at)) for at in suspect.nonzero()[0]]
    numbers += [(at, "label", subject.labels.item(at)) for at in subject.mislabelled]
    for at, what, number in numbers:
        if not tokenizer.has(number) or number >= rows:
            limit = f"the {rows:,} embeddings" if tokenizer.has(number) else "the vocabulary"
            yield _fault(subject, at, f"At {{}} the {what} is {number}, which is outside {limit}.")
            return


def _wrong_label(subject: IdSubject, shifted: bool) -> Iterator[Fault]:
    """The first label that is not its id, if the labels are `shifted` by one, or else are not."""
    if subject.row.labels is None or is_encoder(subject.tokenizer):
        raise NotApplicable("There are no labels, or the model is like BERT or T5.")
    ids, labels = subject.tokens.ids, subject.labels
    for at in subject.mislabelled[:1]:
        pairs = {"next": (labels[:-1], ids[1:]), "previous": (labels[1:], ids[:-1])}
        fits = (n for n, (a, b) in pairs.items() if set((a == b)[a != IGNORED]) == {True})
        cause = next((f": each label is the {whose} token's id" for whose in fits), "")
        if bool(cause) == shifted:
            values = f"the label is {labels[at]} but the id is {ids[at]}"
            yield _fault(subject, at, f"At {{}} {values}{cause}.")


@CHECKS.add("error", "Copy the ids as labels, with no shift: transformers shifts them itself.")
def labels_shifted(subject: IdSubject) -> Iterator[Fault]:
    """The labels are shifted by one, and the model will shift them again."""
    return _wrong_label(subject, shifted=True)


@CHECKS.add("error", "Make each label equal to its id, or -100.")
def labels_differ(subject: IdSubject) -> Iterator[Fault]:
    """A label is not its id, so the model learns to write a different text than it reads."""
    return _wrong_label(subject, shifted=False)


@CHECKS.add("error", "Set the labels of padding to -100.")
def padding_trained(subject: IdSubject) -> Iterator[Fault]:
    """Padding is trained, so the model learns to write it, and the loss looks too good.

    It is also found when the attention mask hides an end marker inside the row.
    """
    if indexes := subject.trained_padding:
        yield Fault(f"Padding is trained on, from index {indexes[0]}{subject.place}.")
        return
    mask = (subject.row.mask or [])[subject.offset : subject.offset + len(subject.tokens)]
    hidden = [at for at, seen in enumerate(mask) if not seen] if 0 in mask else []
    trained = [at for at in hidden if subject.labels[at] != IGNORED]
    for at in (trained or [at for at in hidden if at in subject.stops])[:1]:
        token = quoted(text_at(subject.tokens, at))
        fault = _fault(subject, at, f"At {{}} the attention mask hides {token} as padding.")
        fix = "Make the attention mask by position, and not by comparing ids with the pad token."
        yield fault._replace(fix=fix, severity="error" if trained else "warning")


@CHECKS.again(
    token_checks.nothing_trained,
    fix="Check where the labels start, and that the mask is not inverted.",
)
def nothing_trained(subject: IdSubject) -> Iterator[Fault]:
    """In a chat's ids, it is also found when other tokens are trained, but no reply."""
    account = _account(subject)
    if account and account.untrained is not None and not subject.has_unmarked_joins:
        message = "Other tokens are trained, but no reply, such as at {}."
        yield _fault_at_byte(subject, account.untrained, message)


@CHECKS.again(
    chat_checks.stop_not_trained,
    fix="End each reply with a trained marker. If EOS doubles as padding, mask by position, "
    "not by id.",
)
def stop_not_trained(subject: IdSubject) -> Iterator[Fault]:
    """Among ids, the marker after trained text is masked or absent."""
    if (at := subject.masked_stop) is not None:
        marker = quoted(text_at(subject.tokens, at))
        yield _fault(subject, at, f"At {{}} the end marker {marker} is masked after trained text.")
    elif subject.ending == "lacks EOS":
        message = "The text ends at {}, and no trained EOS follows it."
        yield _fault(subject, subject.last_word(len(subject.tokens)), message)
    elif not subject.is_causal or subject.ending or subject.has_unmarked_joins:
        raise NotApplicable("It has no end that is known and trained.")


@CHECKS.again(
    token_checks.end_cut_off,
    fix="Raise the trainer's limit, or drop the record. If it was not truncated, append EOS.",
)
def end_cut_off(subject: IdSubject) -> Iterator[Fault]:
    """Ids that were truncated already stop in the middle of trained text."""
    if subject.has_unmarked_joins:
        raise ExplorerError(
            "Examples are packed with no seq_lengths or position_ids to mark their joins, so "
            "their ends and starts cannot be checked. Audit the set before it is packed."
        )
    if subject.ending == "cut":
        message = "It stops at {}, in trained text with no end marker."
        yield _fault(subject, subject.last_word(len(subject.tokens)), message)


@CHECKS.add("info", "If it is a whole text, append EOS.")
def text_goes_on(subject: IdSubject) -> Iterator[Fault]:
    """A row of plain text that ends with no EOS is taken as one piece of a longer text."""
    if subject.ending == "goes on":
        yield Fault()


@CHECKS.add(
    "warning",
    "Encode each text whole, with this tokenizer.",
    passes="each text has the ids that it encodes to",
)
def non_canonical(subject: IdSubject) -> Iterator[Fault]:
    """The ids are not what their own text encodes to, so the model will not meet them in use.

    The ids of the tokenizer's own file pass, and so do those of `AutoTokenizer`.
    """
    if subject.is_masked_lm:
        raise NotApplicable("A collator may have put masks and random tokens among the ids.")
    if not (found := difference_of(subject.tokenizer, subject.tokens)):
        return
    expected, actual = (
        " ".join(f"{id_} {quoted(subject.tokens.piece_of(id_))}" for id_ in ids[:2]) or "nothing"
        for ids in (found.expected, subject.tokens.ids[found.at :].tolist())
    )
    message = "Encoding the decoded text gives different ids, from {}"
    yield _fault(subject, found.at, f"{message}: {expected} in place of {actual}.")


@CHECKS.add(
    "error",
    "Make the ids with apply_chat_template, of the whole chat at once. If the trainer has a "
    "template of its own, save that with the model, and audit under it.",
    passes="the markers and headers are what the chat template writes",
)
def not_the_template(subject: IdSubject) -> Iterator[Fault]:
    """A chat's ids are not what the template writes, so the model is trained on another format."""
    subject.chat_turns()
    if subject.has_unmarked_joins:
        raise NotApplicable(UNMARKED_JOINS)
    if not (found := subject.departure):
        return
    if any(token_checks.double_bos(subject)) or any(id_out_of_range(subject)):
        raise NotApplicable(HAS_A_CAUSE)
    written = quoted(found.expected, 70) if found.expected else "no marker"
    message = (
        f"At {{}} the ids have {quoted(found.found, 70)}, where the template writes {written}."
    )
    fault = _fault_at_byte(subject, found.byte, message)
    fix = "If the ids were truncated from the left, give that limit to the audit."
    yield fault._replace(severity="warning", fix=fix) if found.may_be_truncation else fault


@CHECKS.add("info", "Truncate from the right, or drop whole turns.")
def start_cut_off(subject: IdSubject) -> Iterator[Fault]:
    """A chat whose ids start in the middle of a turn is taken as truncated from the left."""
    turns = subject.turns
    if turns and not (turns.has_start or subject.departure or subject.has_unmarked_joins):
        yield Fault()


@CHECKS.add(
    "error",
    "Find each reply by its place in one rendering of the whole chat, as generation tags do, and "
    "not by searching the ids or by adding up the lengths of parts.",
)
def mask_irregular(subject: IdSubject) -> Iterator[Fault]:
    """The loss mask does not follow one rule in every turn.

    It is a warning where a whole reply is left out or has a `weight` of 0, where the rule is not
    that of most records, and where ids that are no chat have a gap in their trained text.
    """
    if not subject.is_causal or subject.columns is None:
        raise NotApplicable("The ids are pasted, none is trained, or the labels are not the ids.")
    if subject.has_unmarked_joins:
        raise NotApplicable(UNMARKED_JOINS)
    account = _account(subject)
    if subject.departure or subject.masked_stop is not None:
        raise NotApplicable(HAS_A_CAUSE)
    if account is None:
        yield from _gap_in_plain_text(subject)
    elif found := account.error or account.warning:
        severity: Severity = "error" if account.error else "warning"
        yield _fault_at_byte(subject, *found)._replace(severity=severity)


def _gap_in_plain_text(subject: IdSubject) -> Iterator[Fault]:
    """With no turns to go by, trained text must still run on to a marker."""
    trained = subject.labels != IGNORED
    for at in (trained[:-1] > trained[1:]).nonzero()[0].tolist():
        if at and {subject.last_word(at + 1), at + 1}.isdisjoint(subject.specials):
            message = "At {} training stops in the middle of a text."
            yield _fault(subject, at + 1, message)._replace(severity="warning")
            return


@CHECKS.add("warning", "To train only the replies, set the other labels to -100.")
def prompt_trained(subject: IdSubject) -> Iterator[Fault]:
    """The prompt is trained too, and not only the replies. That is TRL's default."""
    account, raw = _account(subject), {"messages", "prompt"}.intersection(subject.columns or ())
    if account:
        start = account.prompt
    else:  # With no turns to go by, only the raw columns show that there is a prompt.
        start = 0 if raw and subject.is_causal and IGNORED not in subject.labels[1:] else None
    if start is not None:
        is_completion = "prompt" in raw and IGNORED not in subject.labels[1:]
        option = "completion_only_loss" if is_completion else "assistant_only_loss"
        fault = _fault_at_byte(subject, start, "At {} the prompt is trained.")
        yield fault._replace(fix=f"To train only the replies, set {option}=True.") if raw else fault
