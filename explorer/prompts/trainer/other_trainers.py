"""Restates a row that another trainer made, in the columns of transformers and TRL."""

from explorer.core.errors import ExplorerError
from explorer.prompts.chat.request import is_chat_record
from explorer.prompts.trainer.columns import IGNORED, PER_TOKEN, Record
from explorer.prompts.trainer.id_row import whole_numbers


def in_usual_columns(row: Record) -> Record:
    """Restates a row in the usual columns, in place. One that has them stays as it is."""
    if "input_ids" not in row:
        _from_torchtune(row)
    if "input_ids" not in row and "completion_ids" in row:
        _from_prompt_and_completion(row)
    if isinstance(ids := row.get("input_ids"), list):
        if isinstance(mask := row.get("response_mask"), list):
            # verl's covers only the response, which ends the row.
            row["response_mask"] = [0] * (len(ids) - len(mask)) + mask
        if "shift_labels" in row:
            _from_shifted_labels(row)
    elif "chosen" in row and isinstance(row.get("input"), dict):  # A pair for OpenAI.
        row |= row.pop("input")
    return row


def _from_torchtune(row: Record) -> None:
    """Reads torchtune's row: `mask` is true where nothing is trained, and labels may be shifted."""
    ids, labels = row.get("tokens"), row.get("labels")
    if not (isinstance(ids, list) and ids and type(ids[0]) is int):
        return
    if "text" in row or is_chat_record(row):  # Beside those, they are the user's own.
        return
    row["input_ids"] = row.pop("tokens")
    if isinstance(row.get("mask"), list):
        row["loss_mask"] = [not is_masked for is_masked in row.pop("mask")]
    if isinstance(labels, list) and len(labels) == len(ids):
        pairs = zip(labels, ids[1:], strict=False)
        matches = [label == following for label, following in pairs if label != IGNORED]
        if matches and all(matches):
            row["shift_labels"] = row.pop("labels")


def _from_prompt_and_completion(row: Record) -> None:
    """Joins a prompt's ids and a completion's, as KTO has them. A mask covers only the latter."""
    prompt = whole_numbers({"prompt_ids": []} | row, "prompt_ids")
    answer = whole_numbers(row, "completion_ids")
    mask = row.get("completion_mask", [1] * len(answer))
    row["input_ids"] = ids = prompt + answer
    row["completion_mask"] = [0] * len(prompt) + mask if isinstance(mask, list) else mask
    row.setdefault("attention_mask", [1] * len(ids))
    row.setdefault("seq_lengths", [len(ids)])
    del row["completion_ids"]
    row.pop("prompt_ids", None)


def _from_shifted_labels(row: Record) -> None:
    """Makes `labels` from `shift_labels`, of which each is the next token's label."""
    *labels, last = whole_numbers(row, "shift_labels") or [IGNORED]
    if len(row.pop("shift_labels")) != (length := len(row["input_ids"])):
        raise ExplorerError("shift_labels is not as long as input_ids. Give one for each id.")
    row["labels"] = [IGNORED, *labels][:length]
    if last != IGNORED:  # One more token is trained than the row has.
        for key in PER_TOKEN:
            if isinstance(column := row.get(key), list):
                row[key] = column + ([last] if key in ("input_ids", "labels") else column[-1:])
