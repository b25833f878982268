import pytest
import transformers

import explorer
from tests import references
from tests.loading.test_files import written

BYTES = """
class Tok:
    def __init__(self, shift=0):
        self.shift = shift + OFFSET
    def encode(self, text):
        return [byte + self.shift for byte in text.encode()]
    def decode(self, ids):
        return bytes(id_ - self.shift for id_ in ids).decode(errors="replace")
ready = Tok(1)
def make():
    return Tok(2)
"""


@pytest.mark.parametrize(
    ("target", "id_"), [("Tok", 97), ("ready", 98), ("make", 99), ("Tok(shift=3)", 100)]
)
def test_a_class_an_object_a_factory_or_a_call(target, id_, tmp_path):
    written(tmp_path, {"wrapper.py": "OFFSET = 0" + BYTES})
    assert explorer.load(f"{tmp_path}/wrapper.py:{target}").tokenize("a").ids.tolist() == [id_]


def test_the_file_is_imported_as_its_owner_runs_it(tmp_path, process):
    header = "from .near import A\nimport sibling\nfrom pkg.near import A as B\nprint('hello')\n"
    files = {
        "pkg/__init__.py": "",
        "pkg/near.py": "A = 1",
        "pkg/sibling.py": "C = 10",
        "n.txt": "100",
    }
    offset = "OFFSET = A + B + sibling.C + int(open('n.txt').read())"
    written(tmp_path, {**files, "pkg/tokenizers.py": header + offset + BYTES})
    status, out, _ = process(
        "show", "-t", "pkg/tokenizers.py:Tok", "--text", "a", "--json", cwd=tmp_path
    )
    assert status == 0
    assert out.startswith("[") and '"ids": [209]' in out


@pytest.mark.parametrize(
    ("code", "target", "words"),
    [
        ("\nimport absent_module", "Tok", r"No module named 'absent_module' \(.*w.py, line 2\)"),
        ("def broken(:", "Tok", r"SyntaxError.*w.py, line 1"),
        ("import sys\nsys.exit(3)", "Tok", r"SystemExit.*line 2"),
        ("OFFSET = None" + BYTES.partition("ready")[0], "Tok", r"TypeError.*w.py, line 4"),
        ("OFFSET = 0" + BYTES, "Tk", "has no Tk. Try Tok"),
        ("OFFSET = 0" + BYTES, "Tok(len('a'))", "literal arguments"),
    ],
)
def test_a_failure_gives_its_message_file_and_line(code, target, words, tmp_path):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.load(f"{written(tmp_path, {'w.py': code})}/w.py:{target}")


def test_a_live_object_is_not_changed():
    library = references.hub_tokenizer("bert")
    library.enable_truncation(2)
    before = library.to_str()
    assert len(explorer.load(library).tokenize("one two three", "text")) == 3
    assert (library.to_str(), library.encode_special_tokens) == (before, False)


def test_a_transformers_tokenizer_brings_its_template():
    real = transformers.AutoTokenizer.from_pretrained(references.REPOS["smollm2"])
    tokenizer = explorer.load(real)
    assert tokenizer.tokenize("x = 123<|im_end|>").ids.tolist() == real.encode("x = 123<|im_end|>")
    assert (tokenizer.facts.template, tokenizer.role_id("eos")) == (real.chat_template, 2)


@pytest.mark.parametrize("is_live", [False, True])
def test_a_transformers_class_in_python_alone_has_its_added_tokens(is_live, tmp_path):
    real = transformers.ByT5Tokenizer(extra_ids=3, chat_template="{{ eos_token }}")
    real.save_pretrained(tmp_path)
    tokenizer, text = explorer.load(real if is_live else tmp_path), "é<extra_id_2>"
    assert (tokenizer.vocab_size, tokenizer.facts.template) == (len(real), real.chat_template)
    ids = tokenizer.tokenize(text, bos_eos=True).ids.tolist()
    assert ids == real.encode(text)
    assert all(map(tokenizer.has, ids))
    assert tokenizer.decode(ids, skip_special=True) == "é"
    as_text = tokenizer.tokenize(text, "text", bos_eos=True).ids.tolist()
    assert as_text == real.encode(text, split_special_tokens=True) != ids
