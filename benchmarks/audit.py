"""`audit` of chats, and of their ids, against a plain loop: python -m benchmarks.audit"""

import argparse
import json
import random
import tempfile
import warnings
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.report import peak_of_command, seconds, target
from explorer import audit
from tests import references

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The plain loop gets masks only from a template with generation tags.
TEMPLATE = references.DATA / "cases" / "models" / "sound-chat" / "chat_template.jinja"


def fill(path: Path, records: int, longest: int) -> None:
    """Chats of one to three exchanges, whose messages are stretches of real code."""
    code, chance = references.real_code(2_000_000), random.Random(0)

    def message(role: str) -> dict[str, str]:
        start = chance.randrange(len(code) - longest)
        return {"role": role, "content": code[start : start + chance.randint(10, longest)]}

    with path.open("w") as file:
        for _ in range(records):
            messages = list(map(message, ["user", "assistant"] * chance.randint(1, 3)))
            print(json.dumps({"messages": messages}), file=file)


def plain_loop(library: Any, path: Path) -> Iterator[tuple[list[int], list[int]]]:
    """Each chat's ids and mask, from transformers."""
    template = TEMPLATE.read_text()
    with path.open() as file:
        for line in file:
            found = library.apply_chat_template(
                json.loads(line)["messages"],
                chat_template=template,
                return_dict=True,
                return_assistant_tokens_mask=True,
            )
            yield found["input_ids"], found["assistant_masks"]


def write_prepared(path: Path, rows: Iterable[tuple[Sequence[int], Sequence[int]]]) -> None:
    with path.open("w") as file:
        for ids, mask in rows:
            labels = [id_ if trained else -100 for id_, trained in zip(ids, mask, strict=True)]
            print(json.dumps({"input_ids": list(ids), "labels": labels}), file=file)


def speed(folder: Path, records: int) -> None:
    chats, ids = folder / "chats.jsonl", folder / "ids.jsonl"
    fill(chats, records, longest=500)
    loop, rows = plain_loop(transformers_tokenizer(), chats), list[tuple[Sequence[int], bytes]]()
    # Kept as arrays, which the garbage collector need not visit.
    plain = seconds(lambda: rows.extend((array("i", row), bytes(mask)) for row, mask in loop))
    write_prepared(ids, rows)
    totals = {(sum(len(row) for row, _ in rows), sum(sum(mask) for _, mask in rows))}

    def ours(path: Path, template: str) -> None:
        with warnings.catch_warnings(action="ignore"):  # Some records are over the limit.
            frame = audit(path, MODEL, 1024, template)
        totals.add((int(frame["tokens"].sum()), int(frame["trained"].sum())))

    of_chats = seconds(lambda: ours(chats, TEMPLATE.read_text()))
    of_ids = seconds(lambda: ours(ids, TEMPLATE.read_text()))
    if len(totals) > 1:
        raise SystemExit(f"The totals differ: {totals}")
    target(f"chats ({records / of_chats:,.0f}/s), against the loop", plain / of_chats, least=2)
    target(f"ids ({records / of_ids:,.0f}/s), against the loop", plain / of_ids, least=2)


def memory(folder: Path, records: int) -> None:
    """Of ids, whose results take as much room as those of chats, and come sooner."""
    chats, some, ids = (folder / f"{name}.jsonl" for name in ("chats", "some", "ids"))
    fill(chats, 10_000, longest=60)
    write_prepared(some, plain_loop(transformers_tokenizer(), chats))
    with ids.open("w") as file:
        file.writelines(islice(cycle(some.read_text().splitlines(keepends=True)), records))
    flags = ("--jobs", "2", "--max-length", "128", "--template", str(TEMPLATE))
    peak, _ = peak_of_command("audit", "-t", MODEL, *flags, str(ids))
    target(f"peak MB with its workers, {records:,} records", peak, most=1000)


def transformers_tokenizer() -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="audit a million records (slow)")
    parser.add_argument("--records", type=int, help="default: 30,000, or a million for --memory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.memory:
            memory(Path(folder), args.records or 1_000_000)
        else:
            speed(Path(folder), args.records or 30_000)
