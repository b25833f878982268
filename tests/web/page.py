"""The page's calls, made in this process as its JavaScript makes them."""

import html
import importlib
import io
import json
import re

import pytest

from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Visitors

KEY = "0" * 32


def plain(markup):
    return html.unescape(re.sub("<[^>]+>", "", markup))


class Page:
    def __init__(self, *tokenizers, visitors=None, key=KEY):
        pytest.importorskip("gradio")  # `make test-oldest` has none.
        self.app = importlib.import_module("explorer.web.page")
        self.visitors = visitors or Visitors([])
        self.visitor, self.tokenizers = self.visitors[key], list(tokenizers)
        self.revision, self.cells, self.reply = 0, {}, {}

    def call(self, name, /, **body):
        from explorer.web.backend.routes import body_model, reply_of  # It needs Starlette.

        function = next(call for call in self.app.CALLS if call.__name__ == name)
        usual = {"visitor": KEY, "tokenizers": self.tokenizers, "revision": self.revision}
        return reply_of(function, self.visitor, body_model(function)(**usual | body))

    def give(self, files, tab="files", number=None):
        """Uploads files, given by name, to the Files or Train tab."""
        number = number or self.visitor.corpora[tab].number + 1
        about = json.dumps({"edition": f"{tab}:{number}", "words": "yours", "number": number})
        uploads = [
            Upload(name, io.BytesIO(data.encode() if isinstance(data, str) else data))
            for name, data in [("about.json", about), *files.items()]
        ]
        self.app.RECEIVERS[tab].receive(self.visitor, uploads)

    def view(self, **body):
        have = {key: elements for key, (_, elements) in self.cells.items()}
        self.reply = self.call("view", have=have, **body)
        self.cells |= self.reply["cells"]
        return self

    def with_template(self, template):
        """Edits every column's chat template, or with None restores it."""
        edited = {} if template is None else dict.fromkeys(self.tokenizers, template)
        self.call("set_templates", templates=edited)
        return self

    def show(self, text, **settings):
        """Replaces the input, and waits until every column is final."""
        self.revision += 1
        self.view(edit={"text": text}, settings=settings)
        return self.settle()

    def settle(self):
        while any(head["state"] in ("pending", "loading") for head in self.reply["columns"]):
            self.call("settle")
            self.view()
        return self

    def head(self, column):
        return self.reply["columns"][column]

    def html(self, column):
        return "".join(self.cells[row["cells"][column][0]][0] for row in self.reply["rows"])

    def ids(self, column):
        return list(map(int, re.findall(r'data-id="(-?\d+)"', self.html(column))))

    def texts(self, column, mark=""):
        """The text of each drawn token whose opening tag holds `mark`."""
        spans = re.findall(r'<span (class="(?:t|glyph)[^>]*)>(.*?)</span>', self.html(column), re.S)
        return [plain(text) for tag, text in spans if mark in tag]
