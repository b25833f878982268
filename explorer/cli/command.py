"""What every command shares: its common flags, and running it for each tokenizer."""

import argparse
from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from explorer import worker
from explorer.cli.console import complain
from explorer.core.errors import ExplorerError
from explorer.loading.spec import Spec, local_spec
from explorer.worker import Task

NAME_HELP = "a catalogue name, Hub repo, file, folder, server:URL or ./file.py:Class"
NAMES_HELP = f"{NAME_HELP}; repeat for several"
FIELD_HELP = (
    "read every file as records, and take this field, such as text or messages.content; repeat "
    "for several (default: the text of JSON Lines and Parquet)"
)
Result = TypeVar("Result")


class Commands(NamedTuple):
    parsers: Mapping[str, argparse.ArgumentParser]

    def add(
        self, name: str, run: Callable[[Namespace], int | None], example: str, takes: str = ""
    ) -> argparse.ArgumentParser:
        """Sets up a command that parser.py lists. The docstring of `run` is its help.

        `takes` lists groups of flags: names (or one name), text, paths, records (paths, read
        whole), cores, verdict and json (which text includes).
        """
        sub = self.parsers[name]
        sub.description, sub.epilog = run.__doc__, f"Example: tokenizer-explorer {name} {example}"
        sub.set_defaults(command=run)
        if "names" in takes:
            sub.add_argument("-t", "--tokenizer", action="append", dest="names", default=[],
                             metavar="NAME", required=name != "serve", help=NAMES_HELP)  # fmt: skip
        elif "name" in takes:
            sub.add_argument("-t", "--tokenizer", dest="name", required=True, help=NAME_HELP)
            sub.set_defaults(if_repeated={"name": "This command takes one tokenizer"})
        if "text" in takes:
            sub.add_argument("file", nargs="?", metavar="FILE", help="a UTF-8 file, or - for stdin")
            sub.add_argument("--text", help="the text itself, in place of FILE")
        if "text" in takes or "json" in takes:
            sub.add_argument("--json", action="store_true", help="print JSON")
        if "paths" in takes or "records" in takes:
            required = name == "audit"
            sub.add_argument("paths", nargs="+" if required else "*", metavar="PATH",
                             help="files, folders, zips or data sets, or - for stdin")  # fmt: skip
            add_file_flags(sub, fields="paths" in takes)
        if "cores" in takes:
            sub.add_argument("--jobs", type=int, help="cores to use (default: all)")
            sub.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
        if "verdict" in takes:
            sub.add_argument("--strict", action="store_true", help="fail on warnings too")
            sub.add_argument("--ignore", action="append", default=[], metavar="CODE",
                             help="do not fail on this finding; repeat for several")  # fmt: skip
        return sub


def positive(typed: str) -> int:
    """A flag's whole number above zero. It may be written as 128,000 or 128_000."""
    digits = typed.replace(",", "").replace("_", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise argparse.ArgumentTypeError(f"{typed!r} is not a whole number of 1 or more")
    return int(digits)


def add_file_flags(flags: argparse.ArgumentParser, fields: bool) -> None:
    for flag, about in (("--include", "only"), ("--exclude", "none of the")):
        flags.add_argument(flag, action="append", default=[], metavar="PATTERN",
                           help=f"{about} files that match, as in .gitignore")  # fmt: skip
    flags.add_argument("--encoding", default="utf-8", help="of the files (default: utf-8)")
    if fields:
        flags.add_argument("--field", action="append", metavar="NAME", help=FIELD_HELP)


def each(
    names: list[str], function: Callable[..., Result], text: str | None, *args: Any
) -> dict[str, Result]:
    """`function(tokenizer, text, *args)` for each tokenizer that works, as in `each_spec`."""
    size = len(text or "")
    return each_spec(
        names, lambda spec: worker.run(Task.COMMAND, function, spec, text, *args, size=size)
    )


def each_spec(names: list[str], function: Callable[[Spec], Result]) -> dict[str, Result]:
    """Runs `function` on each tokenizer's spec. One that fails is reported, and the rest go on."""
    # All are named before any is loaded, so that a key is never sent to the wrong one of two.
    return _tried(function, _tried(local_spec, {name: name for name in names}))


def _tried(function: Callable[[Any], Result], arguments: dict[str, Any]) -> dict[str, Result]:
    results = {}
    for name, argument in arguments.items():
        try:
            results[name] = function(argument)
        except ExplorerError as error:
            complain(str(error))
    return results


def status_of(args: Namespace, results: dict[str, Any]) -> int:
    """The exit status after `each`: 2 if a tokenizer failed."""
    return 0 if set(results) == set(args.names) else 2
