"""The list of commands. Only the chosen command's file is imported, which has its flags."""

import argparse
import importlib
from collections.abc import Sequence
from typing import Any, NoReturn

import explorer
from explorer.core.errors import ExplorerError

# Each command's file in this folder, and its line in --help.
COMMANDS = {
    "serve": ("serve", "open the page"),
    "list": ("serve", "list the catalogue of tokenizers"),
    "show": ("show", "show a text's tokens"),
    "explain": ("show", "show the steps from a text to its tokens"),
    "predict": ("predict", "ask a model for its odds on the next token"),
    "decode": ("decode", "turn ids into text"),
    "vocab": ("vocab", "search a vocabulary, or list the tokens that a model never learned"),
    "count": ("count", "count tokens in a text, files or corpora"),
    "split": ("split", "cut a text into pieces of at most N tokens"),
    "chat": ("chat", "show a chat as the model sees it, with its loss mask"),
    "check": ("check", "find what is wrong with a tokenizer or a model's folder"),
    "audit": ("audit", "check a data set or token shards before training"),
    "diff": ("diff", "show where two tokenizers, or two texts, differ"),
    "compare": ("compare", "find any text or chat on which two tokenizers differ"),
    "sweep": ("design", "compare sizes, patterns and digit rules for a new tokenizer"),
    "train": ("design", "train a byte-level BPE"),
    "extend": ("design", "learn more tokens for a byte-level BPE"),
    "save": ("design", "write a tokenizer for transformers"),
    "shard": ("shard", "write files as a token shard, for pre-training"),
}


class StoreOnce(argparse.Action):
    """Stores a flag's value. argparse's own action lets a second one replace it, in silence."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        args: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        first = vars(args).setdefault("first_values", {}).setdefault(self.dest, value)
        if flag and first != value:
            fix = (parser.get_default("if_repeated") or {}).get(self.dest, "Give it once")
            parser.error(f"{flag} takes one value, but was given {first} and {value}. {fix}")
        setattr(args, self.dest, value)


class CommandParser(argparse.ArgumentParser):
    commands: dict[str, "CommandParser"]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise ExplorerError(f"{message}. See: {self.prog} --help")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments of a command, whose flags may stand between its files."""
    parser, args = build_parser(argv), argparse.Namespace(typed=list(argv))
    # Intermixed parsing loses a "--", and cannot go through the top parser.
    if argv and argv[0] in COMMANDS and "--" not in argv:
        return parser.commands[argv[0]].parse_intermixed_args(argv[1:], args)
    return parser.parse_args(argv, args)


def build_parser(argv: Sequence[str] | None = None) -> CommandParser:
    """A parser with the flags of the command that `argv` starts with, or else of every command."""
    parser = CommandParser(
        prog="tokenizer-explorer", description="See how tokenizers cut code and text."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {explorer.__version__}")
    group = parser.add_subparsers(required=True, metavar="COMMAND")
    parser.commands = {name: group.add_parser(name, help=COMMANDS[name][1]) for name in COMMANDS}
    chosen = [name for name in COMMANDS if argv is None or name in argv[:1]]
    for file in dict.fromkeys(COMMANDS[name][0] for name in chosen):
        from explorer.cli.command import Commands

        importlib.import_module(f"explorer.cli.{file}").add_to(Commands(parser.commands))
    return parser
