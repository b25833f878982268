"""A program of its own that holds llama.cpp, which aborts its process on a vocabulary it dislikes.

It reads pickled calls and answers each. It imports nothing of ours, so that it starts quickly.
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

NOT_IMPORTED = "llama-cpp-python cannot be imported"


class Library:
    def __init__(self, path: str) -> None:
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


def read_calls(calls: queue.SimpleQueue[Any]) -> None:
    """In a thread, so that the parent's end is noticed in the middle of a call too."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        stream = os.fdopen(os.dup(0), "rb")
        while True:
            calls.put(pickle.load(stream))
    os._exit(0)


def serve(path: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=read_calls, args=[calls], daemon=True).start()
    library = Library(path)
    while True:
        method, args = calls.get()
        pickle.dump(getattr(library, method)(*args), answers)
        answers.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
