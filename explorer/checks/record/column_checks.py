"""The checks that account for a record's columns."""

from collections.abc import Iterator
from typing import Any

from explorer.checks.registry import REGISTRY, Fault
from explorer.core.errors import ExplorerError
from explorer.core.wording import listed, plural, quoted
from explorer.prompts.chat import request
from explorer.prompts.chat.messages import calls_of
from explorer.prompts.subjects import ChatSubject, Subject
from explorer.prompts.trainer.columns import PER_TOKEN_NAME, SIDES, first_leaf
from explorer.prompts.trainer.id_subject import IdSubject
from explorer.prompts.trainer.other_columns import media_counts, unread_columns

CHECKS = REGISTRY["columns"]
# The columns from which some trainer takes text.
TEXT_COLUMNS = {*request.COLUMNS, *SIDES, "rejected_response", "system_prompt"}
# Columns of ids and masks that have no say in which tokens are trained.
HARMLESS = {"token_type_ids", "mm_token_type_ids", "special_tokens_mask", "word_ids"}
HARMLESS |= {"decoder_input_ids", "decoder_attention_mask", "prompt_attention_mask"}
HARMLESS |= {"KL_input_ids", "KL_attention_mask", "KL_completion_mask", "KL_completion_ids"}
HARMLESS |= {"stop_token_ids", "offset_mapping"}


@CHECKS.add("warning", "Put its text into the record's prompt or reply, or remove the column.")
def unread_column(subject: Subject) -> Iterator[Fault]:
    """A column that a trainer may read holds text that is not among the record's tokens.

    An unread column of ids or masks is a check that could not run.
    """
    if not (unread := unread_columns(subject)):
        return
    lost = [name for name, value in unread.items() if _is_lost_text(subject, name, value)]
    if lost:
        yield Fault(f"Not read: {listed(lost)}. A trainer that reads it would train other tokens.")
    if numbers := [name for name, value in unread.items() if _is_per_token(subject, name, value)]:
        raise ExplorerError(
            f"Not read: {listed(numbers)}, which may hold ids or a mask. If your trainer uses it, "
            "work it into input_ids or labels. If not, remove it."
        )


def _is_lost_text(subject: Subject, name: str, value: Any) -> bool:
    """Data sets often repeat a prompt, or the whole record, in another column. That is no loss."""
    if name not in TEXT_COLUMNS or not subject.texts:
        return False
    own = [text.strip() for text in subject.texts if text.strip()]
    if isinstance(value, list) and value and isinstance(value[-1], dict):
        value = value[-1].get("content", value[-1].get("value", str(value)))
    text = value.strip() if isinstance(value, str) else str(value) if first_leaf(value)[0] else ""
    is_part = any(text in one for one in own)
    return not (is_part or (name == "text" and all(one in text for one in own[-1:])))


def _is_per_token(subject: Subject, name: str, value: Any) -> bool:
    depth, leaf = first_leaf(value)
    if name in HARMLESS or not (depth and isinstance(leaf, int | float)):
        return False
    is_as_long = isinstance(subject, IdSubject) and len(value) == len(subject.row.ids) > 3
    return is_as_long or bool(PER_TOKEN_NAME.search(name))


@CHECKS.add("error", "Give the text one placeholder, such as <image>, for each entry.")
def media_count(subject: Subject) -> Iterator[Fault]:
    """A record's placeholders are not as many as its images, videos or audios.

    Having none is an error only if other records have some: TRL adds them to data that has none.
    """
    for column, found, given in media_counts(subject):
        # Among ids, a processor has repeated each placeholder for every patch.
        if found == given or (isinstance(subject, IdSubject) and found > given > 0):
            continue
        entries = plural(given, column.removesuffix("s"))
        message = f"It has {plural(found, 'placeholder')} for {entries}."
        yield Fault(message, severity="error" if found else "info")


@CHECKS.add("error", "Store each call's arguments, and the tools, as JSON text or Json features.")
def null_filled(subject: Subject) -> Iterator[Fault]:
    """A tool or its call has nulls, as Arrow adds when it gives every object the keys of all.

    A null that the tool's schema allows is sound. One that may be the author's own is a warning.
    """
    if not isinstance(subject, ChatSubject):
        return
    chat = subject.chat.request
    functions = [tool.get("function") or tool for tool in chat.tools or ()]
    schemas = {str(function.get("name")): function.get("parameters") for function in functions}
    for call in (call for m in chat.messages if "tool_calls" in m for call in calls_of(m)):
        name = str(call.get("name"))
        for key, is_undeclared in _null_arguments(call.get("arguments"), schemas.get(name)):
            message = f"A call of {quoted(name)} has the argument {quoted(key)} as null."
            yield Fault(message, severity="error" if is_undeclared else "warning")
            return
    for name, schema in schemas.items():
        for key in _null_keys(schema):
            yield Fault(f"The schema of the tool {quoted(name)} has {quoted(key)} as null.")
            return


def _null_arguments(arguments: Any, schema: Any) -> Iterator[tuple[str, bool]]:
    """Each null that the schema does not allow, and whether the schema lacks that argument."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for key, value in arguments.items() if isinstance(arguments, dict) else ():
        declared = properties.get(key) if isinstance(properties, dict) else {}
        if value is not None:
            yield from _null_arguments(value, declared)
        elif not _allows_null(declared):
            yield str(key), declared is None


def _allows_null(declared: Any) -> bool:
    if not isinstance(declared, dict):
        return False
    return bool(declared.get("nullable")) or "'null'" in str(declared)


def _null_keys(schema: Any) -> Iterator[str]:
    """The keys that are null where JSON Schema allows none."""
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key not in ("default", "const", "example"):
            yield from [str(key)] if value is None else _null_keys(value)
