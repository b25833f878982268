"""The commands, their flags and their help."""

import argparse
from collections.abc import Callable
from typing import NoReturn

import explorer
from explorer.analysis.train import PATTERNS
from explorer.cli import commands, corpus_commands
from explorer.errors import ExplorerError

NAME_HELP = "a catalogue name, Hub repo, file, folder or ./file.py:Class; repeat for several"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ExplorerError(f"{message}. See: {self.prog} --help")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="tokenizer-explorer", description="See how tokenizers cut code and text.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {explorer.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[[argparse.Namespace], int | None], example: str, takes: str = ""
    ) -> argparse.ArgumentParser:
        epilog = f"Example: tokenizer-explorer {name} {example}"
        sub = subparsers.add_parser(name, help=run.__doc__, description=run.__doc__, epilog=epilog)
        sub.set_defaults(command=run)
        if "names" in takes:
            sub.add_argument("-t", "--tokenizer", action="append", dest="names", default=[],
                             metavar="NAME", required=name != "serve", help=NAME_HELP)  # fmt: skip
        if "text" in takes:
            sub.add_argument("file", nargs="?", metavar="FILE", help="a UTF-8 file, or - for stdin")
            sub.add_argument("--text", help="the text itself, in place of FILE")
            sub.add_argument("--json", action="store_true", help="print JSON")
        if "paths" in takes:
            sub.add_argument("paths", nargs="+" if name == "count" else "*", metavar="PATH",
                             help="files, folders, zips, JSON Lines or Parquet")  # fmt: skip
            for flag, about in (("--include", "only"), ("--exclude", "none of the")):
                sub.add_argument(flag, action="append", default=[], metavar="PATTERN",
                                 help=f"{about} files that match, as in .gitignore")  # fmt: skip
            sub.add_argument("--encoding", default="utf-8", help="of the files (default: utf-8)")
            sub.add_argument("--field", default="text", help="of a corpus's rows (default: text)")
        return sub

    serve = command("serve", commands.serve, "-t gpt2 -t ./wrapper.py:Tokenizer", "names")
    serve.add_argument("--port", type=int, help="default: GRADIO_SERVER_PORT, or from 7860 up")

    command("list", commands.list_catalogue, "")

    show = command("show", commands.show, "-t gpt2 -t mistral-v3 --text 'x = 1'", "names text")
    show.add_argument("--specials", choices=["parse", "text"], help="how to read typed specials")
    show.add_argument("--bos-eos", action="store_true", help="add BOS and EOS")

    decode = command("decode", commands.decode, "-t gpt2 '[15496, 995]'", "names")
    decode.add_argument(
        "ids", nargs="*", metavar="IDS", help="as any log prints them, or - for stdin"
    )
    decode.add_argument("--skip-special", action="store_true", help="leave out special tokens")

    count = command("count", corpus_commands.count, "-t gpt2 -t o200k_base src/", "names paths")
    count.add_argument("--format", choices=["table", "csv", "json"], default="table")
    count.add_argument(
        "--by", choices=["file", "language", "total"], default="file", help="the rows"
    )
    count.add_argument("--spent", action="store_true", help="add what the tokens are spent on")
    count.add_argument("--plot", metavar="FILE.html", help="write the charts to one offline file")
    count.add_argument("--window", type=int, default=8192, help="context window, for --plot")
    count.add_argument("--jobs", type=int, help="cores to use (default: all)")
    count.add_argument("--scheduler", metavar="ADDRESS", help="count on this Dask cluster")
    count.add_argument(
        "--fast", action="store_true", help="totals only, by gigatoken where it agrees"
    )

    check = command("check", commands.check, "-t ./tokenizer.json --json", "names text")
    check.add_argument("--bos-eos", action="store_true", help="add BOS and EOS to the text")

    command("diff", commands.diff, "-t gpt2 -t gpt2-digits --text 'x=1234567'", "names text")
    command("explain", commands.explain, "-t gpt2 --text ' unbelievably'", "names text")

    train = command("train", corpus_commands.train, "src/ --size 4000 -o tokenizer.json", "paths")
    train.add_argument("--size", "--vocab-size", type=int, default=1000, help="default: 1000")
    train.add_argument("--pattern", default="cl100k", help=f"{', '.join(PATTERNS)} or a regex")
    train.add_argument("--special", action="append", dest="specials", metavar="TOKEN",
                       help="repeat for several (default: end-of-text, FIM and pad)")  # fmt: skip
    train.add_argument("-o", "--output", default="tokenizer.json", help="default: tokenizer.json")
    train.add_argument("--force", action="store_true", help="overwrite the output")
    return parser
