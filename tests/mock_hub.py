"""A Hub on loopback, with the few routes that its client uses."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.references import DATA

FIM = (DATA / "golden" / "fim-bpe" / "tokenizer.json").read_bytes()
SPM = base64.b64decode(
    (DATA / "cases/models/spm-with-added-tokens-json/tokenizer.model.base64").read_bytes()
)
REPOS = {
    "team/plain": {"tokenizer.json": FIM},
    "team/private": {"tokenizer.json": FIM},
    "team/gated": {"tokenizer.json": FIM},
    "team/older": {"vocab.txt": b"[UNK]\nhi\n##s\n", "model.safetensors": b""},
    "team/nested": {"README.md": b"# Hi", "text/tokenizer.json": FIM},
    "team/chat": {
        "tokenizer.json": FIM,
        "tokenizer_config.json": b'{"tokenizer_class": "PreTrainedTokenizerFast"}',
        "config.json": b'{"vocab_size": 1024}',
        "generation_config.json": b'{"eos_token_id": [0, 4]}',
        "sentence_bert_config.json": b'{"max_seq_length": 256}',
        "chat_template.jinja": b"plain",
        "additional_chat_templates/tool_use.jinja": b"tools",
    },
    "team/lora": {"adapter_config.json": b'{"base_model_name_or_path": "team/plain"}'},
    "team/spm": {"tokenizer.model": SPM},
    "team/busy-files": {"tokenizer.json": FIM},
    "team/weights": {"model.safetensors": b""},
}


@contextmanager
def serving(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.closing, server.tokens = threading.Event(), []
    # An HTTP status for each file or repo that is to fail, by the last part of its address.
    server.failing = {}
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0].strip("/")
        parts = path.removeprefix("api/models/").split("/")
        repo, token = "/".join(parts[:2]), self.headers.get("Authorization")
        self.server.tokens.append(token)
        if repo == "team/silent":
            self.server.closing.wait()
        elif token == "Bearer expired":
            self.reply(
                401, b"{}", {"X-Error-Message": "Invalid credentials in Authorization header"}
            )
        elif status := self.server.failing.get(parts[-1]):
            self.reply(status, b"{}", {})
        elif repo == "team/unpaid":
            self.reply(402, b"{}", {})
        elif repo == "team/forbidden":
            self.reply(403, b"{}", {})
        elif repo == "team/busy" or (repo == "team/busy-files" and "resolve" in parts):
            self.reply(429, b"{}", {})
        elif repo not in REPOS or (repo == "team/private" and not token):
            self.reply(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        elif path.startswith("api/"):
            files = [{"rfilename": name, "size": len(data)} for name, data in REPOS[repo].items()]
            self.reply(200, json.dumps({"id": repo, "siblings": files}).encode(), {})
        elif repo == "team/gated":
            self.reply(403, b"{}", {"X-Error-Code": "GatedRepo"})
        elif (name := "/".join(parts[4:])) not in REPOS[repo]:
            self.reply(404, b"{}", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": "a" * 40})
        else:
            data = REPOS[repo][name]
            self.reply(
                200, data, {"ETag": hashlib.sha1(data).hexdigest(), "X-Repo-Commit": "a" * 40}
            )

    do_HEAD = do_GET

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
