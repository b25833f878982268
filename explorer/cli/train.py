"""The commands that make a tokenizer."""

from argparse import Namespace
from pathlib import Path

from explorer import policy, worker
from explorer.cli.command import Commands
from explorer.cli.console import complain, say, table, write_file
from explorer.drawing.invisible import quoted
from explorer.errors import ExplorerError
from explorer.training import train as training


def train(args: Namespace) -> None:
    """Train a byte-level BPE, on the samples if no PATH is given."""
    from explorer.counting import files, reading

    if Path(args.output).exists() and not args.force:
        raise ExplorerError(f"{args.output} exists. Choose another with -o, or add --force.")
    found = files.find(args.paths, args.include, args.exclude) if args.paths else files.samples()
    texts = reading.Reader(args.encoding, args.field).texts(
        found, lambda why: complain(f"skipped {why}")
    )
    specials = args.specials or training.SPECIALS
    trained = worker.run_once(
        "Training",
        training.train,
        training.blocks_of(texts),
        args.size,
        args.pattern,
        specials,
        deadline=policy.current().train_seconds,
    )
    write_file(args.output, trained.json)
    short = " (no other pair occurs twice)" * (trained.size < args.size)
    say(f"Wrote {args.output}: {trained.size:,} tokens{short}.")
    say(f"First merges: {', '.join(quoted(left + right) for left, right in trained.merges[:12])}")
    curve = [(f"{size:,}", f"{ratio:.2f}") for size, ratio in trained.curve.items()]
    table([("vocabulary", "bytes/token, held out"), *curve], left=0)


def add_to(commands: Commands) -> None:
    flags = commands.add("train", train, "src/ --size 4000 -o tokenizer.json", "paths")
    flags.add_argument("--size", "--vocab-size", type=int, default=1000, help="default: 1000")
    flags.add_argument(
        "--pattern", default="cl100k", help=f"{', '.join(training.PATTERNS)} or a regex"
    )
    flags.add_argument("--special", action="append", dest="specials", metavar="TOKEN",
                       help="repeat for several (default: end-of-text, FIM and pad)")  # fmt: skip
    flags.add_argument("-o", "--output", default="tokenizer.json", help="default: tokenizer.json")
    flags.add_argument("--force", action="store_true", help="overwrite the output")
