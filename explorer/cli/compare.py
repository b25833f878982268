"""The command that says how two tokenizers differ."""

import json
from argparse import Namespace

from explorer.cli.check import say_finding, say_skipped
from explorer.cli.command import Commands, add_file_flags
from explorer.cli.console import report_skipped, say
from explorer.corpus.path_texts import texts_in
from explorer.doctor import compare as comparing
from explorer.loading.spec import local_spec


def compare(args: Namespace) -> int:
    """Say how NEW differs from OLD. Exit status 1 if a model would be fed something else."""
    specs = local_spec(args.old), local_spec(args.new)
    choice = args.include, args.exclude, args.encoding, args.field
    texts = texts_in(args.paths, report_skipped, *choice) if args.paths else ()
    report = comparing.compare(*specs, texts)
    if args.json:
        print(json.dumps({"old": args.old, "new": args.new, **report.as_dict()}, indent=1))
        return int(report.failed)
    say(f"{args.old} → {args.new}: {comparing.verdict(report)}")
    for finding in report:
        say_finding(finding)
    for code, sentence in report.passed.items():
        say(f"  passed, {code}: {sentence}")
    say_skipped(report)
    return int(report.failed)


def add_to(commands: Commands) -> None:
    flags = commands.add("compare", compare, "./model ./model.gguf src/")
    flags.add_argument("old", metavar="OLD", help="the tokenizer that the model was trained with")
    flags.add_argument("new", metavar="NEW", help="the one that is to take its place")
    # With "*", argparse would take no paths at once, and refuse those that follow a flag.
    paths = flags.add_argument("paths", nargs="+", metavar="PATH", help="optional files to try too")
    paths.required = False
    add_file_flags(flags, fields=True)
    flags.add_argument("--json", action="store_true", help="print JSON")
