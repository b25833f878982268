"""Judging a large model's embedding must cost little more than reading it once.

python -m benchmarks.weights [--rows 128256] [--width 8192]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.report import medians, peak_of_command, target
from explorer import check, load
from explorer.model.judge import judge, seeds_of
from explorer.model.reading import matrices_at
from explorer.model.tensors import Tensor, header_for
from explorer.runtime.policy import MB

OTHER_WEIGHTS = 140 * 1024 * MB


def write(path: Path, rows: int, width: int, untrained: tuple[int, ...]) -> int:
    """A BF16 embedding, then other weights that are a hole in the file. Returns its offset."""
    chance = np.random.default_rng(0)
    values = chance.standard_normal((1000, width), np.float32) + 0.3
    halves = (values.view(np.uint32) >> 16).astype("<u2")
    size = rows * width * 2
    header = header_for(
        [
            Tensor("", "model.embed_tokens.weight", "BF16", (rows, width), 0, size),
            Tensor("", "model.layers", "BF16", (OTHER_WEIGHTS // 2,), 0, OTHER_WEIGHTS),
        ]
    )
    with path.open("wb") as file:
        file.write(header)
        for start in range(0, rows, len(halves)):
            file.write(halves[: rows - start].tobytes())
        for id_ in untrained:
            file.seek(len(header) + id_ * width * 2)
            file.write(halves[0].tobytes())
        file.truncate(len(header) + size + OTHER_WEIGHTS)
    return len(header)


def one_pass(path: Path, offset: int, rows: int, width: int) -> None:
    """Each row's norm, in blocks that fit the processor's cache."""
    matrix, step = np.memmap(path, "<u2", "r", offset, (rows, width)), 2**17 // width
    for start in range(0, rows, step):
        block = (matrix[start : start + step].astype(np.uint32) << 16).view(np.float32)
        np.einsum("ij,ij->i", block, block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=128_256)
    parser.add_argument("--width", type=int, default=8192)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "model.safetensors")
        load("gpt2").save(folder)
        tokenizer = load(folder)
        check(tokenizer)  # The first call fills caches.
        unasked, refused = medians(
            partial(check, tokenizer), partial(check, tokenizer, weights=False)
        )
        target("`check` with no weights there, against weights=False", unasked / refused, most=1.1)

        offset = write(path, args.rows, args.width, seeds_of(tokenizer).unreachable)
        plain, ours = medians(
            partial(one_pass, path, offset, args.rows, args.width),
            lambda: judge(matrices_at(folder, args.rows, False), seeds_of(tokenizer)),
            rounds=3,
        )
        print(f"{args.rows:,} by {args.width:,}: one pass {plain:.2f} s, judged in {ours:.2f} s")
        target("Judging, against one numpy pass", ours / plain, most=3)
        megabytes, _ = peak_of_command("vocab", "-t", name, "--untrained")
        target("`vocab --untrained`, memory in MB", megabytes, most=600)


if __name__ == "__main__":
    main()
