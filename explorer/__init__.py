"""See how tokenizers cut code and text. docs/python.md describes these names."""

from explorer.api import check, count, diff, explain, heal, launch
from explorer.doctor.findings import Finding
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading.build import load
from explorer.tokens import Kind, Tokenization

__version__ = "0.1.0"
__all__ = [
    "ExplorerError",
    "Finding",
    "Kind",
    "Tokenization",
    "Tokenizer",
    "check",
    "count",
    "diff",
    "explain",
    "heal",
    "launch",
    "load",
]
