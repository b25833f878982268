"""`audit` against a plain loop over apply_chat_template: python -m benchmarks.audit [--memory]"""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.report import medians, peak_of_command, target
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


def speed(path: Path, records: int, rounds: int) -> None:
    from transformers import PreTrainedTokenizerFast

    fill(path, records, longest=500)
    # AutoTokenizer would rebuild the pipeline, and give other ids than the file's own.
    library: Any = PreTrainedTokenizerFast.from_pretrained(MODEL)
    template, totals = TEMPLATE.read_text(), set()

    def plain_loop() -> None:
        tokens = trained = 0
        with path.open() as file:
            for line in file:
                found = library.apply_chat_template(
                    json.loads(line)["messages"],
                    chat_template=template,
                    return_dict=True,
                    return_assistant_tokens_mask=True,
                )
                tokens += len(found["input_ids"])
                trained += sum(found["assistant_masks"])
        totals.add((tokens, trained))

    def ours() -> None:
        frame = audit(path, MODEL, 1024, template)
        totals.add((int(frame["tokens"].sum()), int(frame["trained"].sum())))

    plain, audited = medians(plain_loop, ours, rounds=rounds)
    if len(totals) > 1:
        raise SystemExit(f"The totals differ: {totals}")
    target(f"audit ({records / audited:,.0f} records/s), times as fast", plain / audited, least=1.5)


def memory(path: Path, records: int) -> None:
    fill(path, records, longest=60)
    peak, _ = peak_of_command("audit", "-t", MODEL, "--jobs", "2", "--max-length", "128", str(path))
    target(f"peak MB with its workers, {records:,} records", peak, most=1000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="audit a million records (slow)")
    parser.add_argument("--records", type=int, help="default: 30,000, or a million for --memory")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.memory:
            memory(Path(folder, "chats.jsonl"), args.records or 1_000_000)
        else:
            speed(Path(folder, "chats.jsonl"), args.records or 30_000, args.rounds)
