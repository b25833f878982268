"""The command line. Exit status: 0 fine, 1 `check` found an error, 2 bad input."""

import io
import os
import sys
from collections.abc import Sequence

from explorer import progress
from explorer.cli.console import complain, show_progress
from explorer.cli.parser import build_parser
from explorer.errors import ExplorerError, owning_up


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Decoded text must come out byte for byte, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    try:
        args = build_parser().parse_args(argv)
        with progress.listening(show_progress), owning_up():
            status: int = args.command(args) or 0
        sys.stdout.flush()
    except ExplorerError as error:
        complain(str(error))
        return 2
    except KeyboardInterrupt:
        complain("Cancelled.")
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
