"""The child process that runs llama.cpp, which aborts on a vocabulary that it dislikes."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

from explorer.runtime.child_process import Parent

NOT_IMPORTED = "llama-cpp-python cannot be imported"


class Library:
    """A vocabulary loaded in llama.cpp. The parent process calls its methods by name."""

    def __init__(self, path: Path) -> None:
        try:
            import llama_cpp
        except Exception as error:  # A compiled library that will not load is a RuntimeError.
            print(NOT_IMPORTED, error, file=sys.stderr, flush=True)
            sys.exit(1)
        self.api: Any = llama_cpp
        options = self.api.llama_model_default_params()
        options.vocab_only, options.n_gpu_layers = True, 0
        model = self.api.llama_model_load_from_file(os.fsencode(path), options)
        if not model:
            sys.exit(1)
        self.vocab = self.api.llama_model_get_vocab(model)

    def describe(self) -> dict[str, Any]:
        ids = range(self.api.llama_vocab_n_tokens(self.vocab))
        return {
            "type": self.api.llama_vocab_type(self.vocab),
            "spellings": list(map(self._spelling, ids)),
            "attributes": [self.api.llama_vocab_get_attr(self.vocab, id_) for id_ in ids],
            "stop_ids": [id_ for id_ in ids if self.api.llama_vocab_is_eog(self.vocab, id_)],
        }

    def _spelling(self, id_: int, room: int = 64) -> bytes:
        out = ctypes.create_string_buffer(room)
        size = self.api.llama_token_to_piece(self.vocab, id_, out, room, 0, True)
        return out.raw[:size] if size >= 0 else self._spelling(id_, -size)

    def encode(self, text: bytes, wrap: bool, parse: bool, room: int = 0) -> bytes:
        room = room or len(text) + 16
        out = (ctypes.c_int32 * room)()
        count = self.api.llama_tokenize(self.vocab, text, len(text), out, room, wrap, parse)
        return bytes(out)[: 4 * count] if count >= 0 else self.encode(text, wrap, parse, -count)

    def decode(self, ids: list[int], room: int = 0) -> bytes:
        room = room or 16 * len(ids) + 16
        given, out = (ctypes.c_int32 * len(ids))(*ids), ctypes.create_string_buffer(room)
        size = self.api.llama_detokenize(self.vocab, given, len(ids), out, room, False, True)
        return out.raw[:size] if size >= 0 else self.decode(ids, -size)


def serve() -> None:
    """Answers the parent. Its first message is the GGUF file, and each later one a call."""
    parent = Parent()
    path = Path(parent.folder, "vocabulary.gguf")
    path.write_bytes(parent.receive())
    library = Library(path)
    while True:
        method, args = parent.receive()
        parent.send(getattr(library, method)(*args))


if __name__ == "__main__":
    serve()
