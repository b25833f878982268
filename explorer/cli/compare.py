"""The `compare` command: finds texts and chats on which two tokenizers differ."""

import json
from argparse import Namespace

from explorer.cli.command import Commands, add_file_flags
from explorer.cli.console import report_skipped
from explorer.core.findings import require_known_codes
from explorer.loading.spec import local_spec
from explorer.tools import compare as comparing
from explorer.tools.compare.user_data import texts_and_chats


def compare(args: Namespace) -> int:
    """Say how NEW differs from OLD. Exit status 1 if a model would be fed something else."""
    require_known_codes(args.ignore, comparing.CODES)
    old, new = local_spec(args.old), local_spec(args.new)
    own = texts_and_chats(args.paths, args.include, args.exclude, args.encoding, args.field)
    report = comparing.compare(old, new, own)
    report.strict, report.ignore = args.strict, args.ignore
    for why in (*own.unread, *own.no_text):
        report_skipped(why)
    if args.json:
        print(json.dumps({"old": args.old, "new": args.new, **report.as_dict()}, indent=1))
    else:
        report.title = f"{args.old} → {args.new}"
        print(report)
    return report.status()


def add_to(commands: Commands) -> None:
    flags = commands.add(
        "compare", compare, "./model server:http://127.0.0.1:8080 chats.jsonl", "verdict json"
    )
    flags.add_argument("old", metavar="OLD", help="the tokenizer that the model was trained with")
    flags.add_argument("new", metavar="NEW", help="the one that is to take its place")
    # With "*", argparse would take no paths at once, and refuse those that follow a flag.
    paths = flags.add_argument("paths", nargs="+", metavar="PATH", help="texts or chats to try too")
    paths.required, flags.usage = False, "%(prog)s [options] OLD NEW [PATH ...]"
    add_file_flags(flags, fields=True)
