"""See how tokenizers cut code and text. docs/python.md describes these names."""

from explorer.api import check, compare, diff, explain, heal, launch
from explorer.counting.audit import audit
from explorer.counting.count import count
from explorer.doctor.findings import Finding
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat import chat
from explorer.inputs.prompt import Prompt
from explorer.loading.build import load
from explorer.tokens import Kind, Tokenization
from explorer.training.functions import extend, train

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
