"""The command `sweep`."""

import json
import os
from argparse import Namespace

from explorer.cli.command import NAMES_HELP, Commands, each_spec, positive
from explorer.cli.console import complain, say, table
from explorer.cli.train import add_design_flags, training_text
from explorer.core.errors import ExplorerError
from explorer.runtime import writing
from explorer.tools.design import sweep as sweeping


def sweep(args: Namespace) -> int:
    """Compare sizes, patterns and rules for a byte-level BPE, on whole files that were held out."""
    if any(not size[:1].isdecimal() and os.path.lexists(size) for size in args.size or ()):
        raise ExplorerError("--size takes all that follows it. Put each PATH before it.")
    sizes = sweeping.sizes_in(" ".join(args.size)) if args.size else sweeping.SIZES
    planned = sweeping.plan(
        sizes, args.pattern or "cl100k", args.digits, args.indentation, args.specials
    )
    if args.plot:
        from explorer.tools import plot_files  # Plotly is slow to import.

        plot_files.require_target(args.plot, [*args.paths, *(args.held_out or ())])
    specs = each_spec(args.names, lambda spec: spec)
    done = sweeping.sweep(training_text(args, whole=True), planned, specs.values())
    if args.json:
        rows = [point.row() for point in done.points]
        ready_made = [one._asdict() for one in done.ready_made]
        print(json.dumps({"rows": rows, "ready_made": ready_made, "notes": done.notes}))
    else:
        table(done.table(args.width), left=1)
        for line in ("", *done.notes, sweeping.legend(args.width)):
            say(line)
    for failure in done.failures:
        complain(failure)
    if args.plot:
        writing.write_file(args.plot, plot_files.of_sweep(done, args.width))
    return 2 if done.failures or set(specs) != set(args.names) else 0


def add_to(commands: Commands) -> None:
    example = "src/ --size 2000 8000 32000 --digits none --digits single -t gpt2 --plot sweep.html"
    add = (flags := commands.add("sweep", sweep, example, "paths json")).add_argument
    add("--size", nargs="+", action="extend", metavar="N",
        help=f"after any PATH (default: {' '.join(map(str, sweeping.SIZES))})")  # fmt: skip
    add_design_flags(flags, several=True)
    add("-t", "--tokenizer", action="append", dest="names", default=[], metavar="NAME",
        help=f"measure this one too: {NAMES_HELP}")  # fmt: skip
    add("--width", type=positive, default=sweeping.WIDTH, metavar="N",
        help=f"the model's, for the embedding's size (default: {sweeping.WIDTH})")  # fmt: skip
    add("--plot", metavar="FILE.html", help="write the charts to one offline file")
