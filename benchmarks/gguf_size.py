"""A huge GGUF file must open as quickly as a small one, and in little memory.

python -m benchmarks.gguf_size [--gigabytes 20]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import gguf
import numpy as np
import psutil

from benchmarks.report import medians, target
from explorer import load
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.runtime.policy import MB


def write(path: Path, weight_bytes: int) -> Path:
    """SmolLM2's vocabulary, before weights that are a hole in the file and take no room on disk."""
    engine = load("smollm2").engine
    assert isinstance(engine, HuggingFaceEngine)
    model = engine.description()["model"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
    writer.add_token_merges([" ".join(merge) for merge in model["merges"]])
    shape = (weight_bytes // 4096, 1024)
    writer.add_tensor_info("token_embd.weight", shape, np.dtype(np.float32), weight_bytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size + gguf.GGUF_DEFAULT_ALIGNMENT + weight_bytes)
    return path


def show(path: Path) -> int:
    """Runs the command, and gives the most memory that it and its children held at once."""
    command = [sys.executable, "-m", "explorer", "show", "-t", str(path), "--text", "x = 1"]
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{path.name} did not load.")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=int, default=20)
    gigabytes = parser.parse_args().gigabytes
    with tempfile.TemporaryDirectory() as folder:
        small = write(Path(folder, "small.gguf"), MB)
        huge = write(Path(folder, "huge.gguf"), gigabytes * 1024 * MB)
        small_seconds, huge_seconds = medians(partial(show, small), partial(show, huge))
        print(f"`show`: {small_seconds:.2f} s with 1 MB of weights, {huge_seconds:.2f} s huge")
        target(
            f"A {gigabytes} GB GGUF, time against a small one",
            huge_seconds / small_seconds,
            most=1.2,
        )
        target(f"A {gigabytes} GB GGUF, memory in MB", show(huge) / MB, most=500)


if __name__ == "__main__":
    main()
