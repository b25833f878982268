"""The `check` command: finds what is wrong with a tokenizer, its folder or a text."""

import json
from argparse import BooleanOptionalAction, Namespace
from contextlib import suppress

from explorer.checks import all_checks
from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import read_text
from explorer.cli.vocab import fetch_embeddings
from explorer.core.errors import ExplorerError
from explorer.core.findings import require_known_codes
from explorer.loading.spec import local_spec


def check(args: Namespace) -> int:
    """Find what is wrong with a tokenizer, and with a text if one is given."""
    require_known_codes(args.ignore, all_checks.CODES)
    # Standard input is read only for `-`: in CI it may be open and never end.
    text = None if args.file is None and args.text is None else read_text(args.file, args.text)
    if args.file == "-" and not text:
        raise ExplorerError("Standard input is empty. Pipe a text in, or leave out the -.")
    for name in args.names if args.weights else ():
        # Here, as a download must not be under a worker's timeout. The check reports a failure.
        with suppress(ExplorerError):
            fetch_embeddings(local_spec(name))
    reports = each(args.names, all_checks.check, text, args.bos_eos, args.weights)
    for name, report in reports.items():
        report.title, report.strict, report.ignore = name, args.strict, args.ignore
    if args.json and reports:
        records = [{"tokenizer": name, **report.as_dict()} for name, report in reports.items()]
        print(json.dumps(records, indent=1))
    elif reports:
        print(*reports.values(), sep="\n")
    statuses = [report.status() for report in reports.values()]
    return status_of(args, reports) or (1 if 1 in statuses else max(statuses))


def add_to(commands: Commands) -> None:
    flags = commands.add("check", check, "-t ./tokenizer.json --json", "names text verdict")
    flags.add_argument("--bos-eos", action="store_true", help="add BOS and EOS to the text")
    about = "download a Hub model's embedding to check it; a local one is read unless --no-weights"
    flags.add_argument("--weights", action=BooleanOptionalAction, help=about)
