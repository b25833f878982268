"""The private parts of tiktoken and transformers that are relied on, and the host's settings."""

import subprocess
import sys

import pytest

from explorer.engines import special_names, transformers_internals
from explorer.engines.ranks import RankEngine, RankTable
from tests import references

HOST = """
import logging, os, threading, warnings
from explorer.engines.transformers_internals import chat_template_utils, quiet

def settings():
    return dict(os.environ), logging.root.manager.disable, list(warnings.filters)

def load():
    with quiet():
        logging.getLogger("transformers.some.module").warning("advice")
        warnings.warn("deprecated")
    chat_template_utils()

before, threads = settings(), [threading.Thread(target=load) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert settings() == before
logging.getLogger("transformers.some.module").warning("for the host")
"""


def test_a_live_tiktoken_encoding_gives_its_table():
    real, text = references.library("gpt2"), "It's 2 o'clock<|endoftext|>"
    found = RankEngine(RankTable.of(real)).encode(text, True, False)
    assert found.ids.tolist() == real.encode(text, allowed_special="all")


def test_transformers_renders_a_template_with_no_tokenizer():
    template = "{{ bos_token }}{% generation %}{{ messages[0].content }}{% endgeneration %}"
    found = transformers_internals.chat_template_utils().render_jinja_template(
        [[{"role": "assistant", "content": "Hi"}]],
        chat_template=template,
        return_assistant_tokens_mask=True,
        bos_token="<s>",
    )
    assert found == (["<s>Hi"], [[(3, 5)]])


def test_classes_of_transformers_that_do_more_than_their_backend_are_known():
    from transformers import BertTokenizerFast, ByT5Tokenizer, CodeLlamaTokenizer

    plain, filling, python = map(
        object.__new__, (BertTokenizerFast, CodeLlamaTokenizer, ByT5Tokenizer)
    )
    assert transformers_internals.overrides_encoding(filling)
    assert not transformers_internals.overrides_encoding(plain)
    assert transformers_internals.is_pure_python(python)
    assert not transformers_internals.is_pure_python(plain)


def test_the_hosts_logging_and_environment_are_left_as_found():
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert (done.returncode, done.stderr.removeprefix("[transformers] ")) == (0, "for the host\n")


@pytest.mark.parametrize("name", ["<bos>", "<|im_end|>", "<｜end▁of▁sentence｜>", "[CLS]", "<EOT>"])
def test_names_of_special_tokens_are_known(name):
    assert special_names.looks_special(name) and special_names.POSSIBLE.fullmatch(name)
    assert not special_names.looks_special("<div>")
