"""A sweep against separate trainings, extending against training afresh, and what it saves."""

import argparse
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tokenizers
from tokenizers import models, pre_tokenizers, trainers

import explorer
from benchmarks.report import peak_megabytes, seconds, target
from explorer.runtime.policy import MB
from explorer.tools.design.train import PATTERNS

ADDED = 1000
SIZES = [2000, 4000, 8000, 16_000, 32_000]


def python_files(size: int) -> Iterator[Path]:
    """Python's library and then the installed packages, up to this many bytes."""
    for place in ("stdlib", "purelib"):
        for path in sorted(Path(sysconfig.get_path(place)).rglob("*.py")):
            if place == "purelib" or "site-packages" not in path.parts:
                size -= path.stat().st_size
                if size < 0:
                    return
                yield path


def figures_by_hand(seen: list[Path], held_out: list[Path], size: int) -> list[int]:
    """One training and encoding with `tokenizers`: the size, tokens, rare and unused."""
    texts, unseen = ([path.read_bytes().decode() for path in paths] for paths in (seen, held_out))
    library = tokenizers.Tokenizer(models.BPE())
    split = pre_tokenizers.Split(tokenizers.Regex(PATTERNS["cl100k"]), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    library.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    alphabet = as_bytes.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, min_frequency=2, initial_alphabet=alphabet, show_progress=False
    )
    library.train_from_iterator(texts, trainer)
    ids = np.concatenate([encoding.ids for encoding in library.encode_batch_fast(texts)])
    uses = np.bincount(ids, minlength=library.get_vocab_size())[256:]
    tokens = sum(map(len, library.encode_batch_fast(unseen)))
    return [library.get_vocab_size(), tokens, int((uses < 10).sum()), int((uses == 0).sum())]


def sweep(megabytes: float) -> None:
    by_content = {path.read_bytes(): path for path in python_files(int(megabytes * MB))}
    paths = [path for data, path in by_content.items() if data.isascii() and data]
    held_out = paths[::10]
    del paths[::10]
    by_hand: list[list[int]] = []
    frames = []
    theirs = seconds(lambda: by_hand.extend(figures_by_hand(paths, held_out, n) for n in SIZES))
    ours = seconds(
        lambda: frames.append(explorer.sweep(paths, SIZES, held_out=held_out, specials=[]))
    )
    if frames[0][["size", "tokens", "rare", "unused"]].to_numpy().tolist() != by_hand:
        raise SystemExit(f"The figures differ: {by_hand}, but\n{frames[0]}")
    print(f"{len(SIZES)} sizes, with the same figures: by hand {theirs:.1f} s, sweep {ours:.1f} s")
    target("A sweep, in times as fast as separate trainings", theirs / ours, least=5)


def speed(megabytes: float, base: str) -> None:
    paths = list(python_files(int(megabytes * MB)))
    print(f"{sum(path.stat().st_size for path in paths) / MB:.1f} MB of Python, on {base}")
    explorer.load(base)
    afresh = seconds(lambda: explorer.train(paths, size=256 + ADDED, specials=[]))
    memory, extending = peak_megabytes(lambda: explorer.extend(base, paths, add=ADDED))
    print(f"{ADDED:,} merges: afresh {afresh:.1f} s, extending {extending:.1f} s")
    target("Extending, in times as long as training afresh", extending / afresh, most=3)
    target("Memory while extending, GB", memory / 1024, most=2)


def saving() -> None:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    seen = paths[::3]
    unseen = [path.read_text("utf-8") for path in paths if path not in seen]
    pair = explorer.load("gpt2"), explorer.extend("gpt2", seen, add=ADDED)
    before, after = (sum(len(each.tokenize(text)) for text in unseen) for each in pair)
    target(f"Unseen files' tokens, with {ADDED:,} added to gpt2", after / before, most=0.65)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--base", default="gpt2")
    parser.add_argument("--sweep-megabytes", type=float, default=20)
    args = parser.parse_args()
    sweep(args.sweep_megabytes)
    speed(args.megabytes, args.base)
    saving()
