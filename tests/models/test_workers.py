"""Workers on a machine that has PyTorch. They import this module, so its top must not."""

import sys

import pytest

import explorer
from explorer import worker
from explorer.worker import Task

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def has_torch_after_a_chat(tokenizer):
    explorer.chat(tokenizer, CHAT)
    return "torch" in sys.modules


def total(_, tensor):
    return tensor.sum().item()


@pytest.mark.parametrize("name", ["smollm2", "transformers:smollm2"])
def test_a_tokenizers_worker_imports_torch_only_for_a_tensor(name):
    import torch

    with worker.borrowed(name) as spec:
        assert not worker.run(Task.CHAT, has_torch_after_a_chat, spec)
        assert worker.run(Task.CHAT, total, spec, torch.ones(3)) == 3
