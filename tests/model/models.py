"""Tiny checkpoints with planted faults."""

import json
import struct

import numpy as np
import safetensors.numpy
import tokenizers

from tests.mock_hub import FIM

LIBRARY = tokenizers.Tokenizer.from_str(FIM.decode())
LIBRARY.add_special_tokens(["<|im_start|>", "<|im_end|>"])
LIBRARY.add_tokens(["<spare>"])
START, END, SPARE, SIZE = 900, 901, 902, 903
INPUT, OUTPUT = "model.embed_tokens.weight", "lm_head.weight"
# The bytes that UTF-8 never uses, as the byte alphabet writes them.
UNUSED_BYTES = [LIBRARY.token_to_id(chr(byte)) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def embedding(untrained=(), rows=SIZE, seed=0, group=True, width=64):
    """Random rows around a common mean, and a tight group that `untrained` are part of."""
    chance = np.random.default_rng(seed)
    matrix = chance.normal(size=(rows, width)) + 0.5 * chance.normal(size=width)
    ids = [*UNUSED_BYTES, *untrained] if group else []
    matrix[ids] = chance.normal(size=width) + 0.03 * chance.normal(size=(len(ids), width))
    return matrix.astype(np.float32)


def as_file(tensors):
    """With other weights before and after, by the format's own library."""
    other = np.ones((300, 64), np.float32)
    return safetensors.numpy.save({"a.weight": other, **tensors, "z.weight": other})


def with_header(data, change):
    [length] = struct.unpack("<Q", data[:8])
    header = json.loads(data[8 : 8 + length])
    change(header)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data[8 + length :]


def files(inputs=None, outputs=None, **config):
    named = {INPUT: embedding() if inputs is None else inputs}
    if outputs is not None:
        named[OUTPUT] = outputs
    settings = {"chat_template": TEMPLATE, "eos_token": "<|im_end|>"}
    return {
        "tokenizer.json": LIBRARY.to_str().encode(),
        "tokenizer_config.json": json.dumps(settings).encode(),
        "config.json": json.dumps({"vocab_size": SIZE, "eos_token_id": END, **config}).encode(),
        "model.safetensors": as_file(named),
    }


def write(folder, contents):
    folder.mkdir(exist_ok=True)
    for name, data in contents.items():
        if data is not None:
            (folder / name).write_bytes(data)
    return folder


def model(folder, inputs=None, outputs=None, **config):
    return write(folder, files(inputs, outputs, **config))
