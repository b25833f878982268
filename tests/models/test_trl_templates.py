"""Sound ids get no finding under any of the training templates in the installed TRL."""

import random
import re
from importlib.resources import files

import pytest
import tokenizers
from transformers import PreTrainedTokenizerFast

import explorer
from explorer.tools.audit.auditor import audit_records
from tests.model_cases import FOLDER
from tests.prompts.trainer.damage import prepared, random_chat

TEMPLATES = {
    file.name: file.read_text("utf-8")
    for file in (files("trl") / "chat_templates").iterdir()
    if file.name.endswith("_training.jinja")
}
MARKER = re.compile(r'<[|\uff5c][\w▁"]+[|\uff5c]?>|<\w+\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]')


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_sound_ids_get_no_finding(name):
    template, chance = TEMPLATES[name], random.Random(name)
    library = tokenizers.Tokenizer.from_file(str(FOLDER / "sound-chat" / "tokenizer.json"))
    library.add_special_tokens(["<s>", "</s>", *sorted(set(MARKER.findall(template)))])
    real = PreTrainedTokenizerFast(tokenizer_object=library, bos_token="<s>", eos_token="</s>")
    tok = explorer.load(real)
    chats = [random_chat(chance, tools=n % 3 == 1, reasoning=n % 2 == 1) for n in range(12)]
    if re.match("idefics|llava|smolvlm", name):  # These take only content parts.
        for message in (message for chat in chats for message in chat["messages"]):
            message["content"] = [{"type": "text", "text": message["content"]}]
    rows = list(filter(None, (prepared(tok, chat, template) for chat in chats)))
    assert rows
    for result in audit_records(tok, rows, None, template):
        assert (result.findings, result.broken) == ((), {}), result.layout
