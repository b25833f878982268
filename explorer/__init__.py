"""See how tokenizers cut code and text. docs/python.md describes these names."""

from explorer.api import check, compare, diff, explain, heal, launch
from explorer.counting.audit.data_set import audit
from explorer.counting.count import count
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.findings import Finding
from explorer.inputs.chat.chat_prompt import chat
from explorer.inputs.prompt import Prompt
from explorer.loading.build import load
from explorer.tokens import Kind, Tokenization
from explorer.training.api import extend, train

__version__ = "0.2.0"
__all__ = [
    "ExplorerError",
    "Finding",
    "Kind",
    "Prompt",
    "Tokenization",
    "Tokenizer",
    "audit",
    "chat",
    "check",
    "compare",
    "count",
    "diff",
    "explain",
    "extend",
    "heal",
    "launch",
    "load",
    "train",
]
