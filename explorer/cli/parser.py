"""Gathers the commands. Each family of them has a file, with its flags and help."""

import argparse
from typing import NoReturn

import explorer
from explorer.cli import audit, chat, check, compare, count, decode, diff, explore, train
from explorer.cli.command import Commands
from explorer.errors import ExplorerError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ExplorerError(f"{message}. See: {self.prog} --help")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="tokenizer-explorer", description="See how tokenizers cut code and text.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {explorer.__version__}")
    commands = Commands(parser)
    for family in (explore, decode, chat, count, audit, check, diff, compare, train):
        family.add_to(commands)
    return parser
