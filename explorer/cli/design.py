"""The commands that design a tokenizer: `sweep`, `train`, `extend` and `save`."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import Any

from explorer import worker
from explorer.cli.command import NAMES_HELP, Commands, each_spec, positive
from explorer.cli.console import complain, report_skipped, say, table
from explorer.core.errors import ExplorerError
from explorer.core.wording import plural, quoted
from explorer.corpus.reader import Reader
from explorer.loading.recipes import split_rules
from explorer.loading.spec import local_spec
from explorer.runtime import writing
from explorer.tools.design import conversion
from explorer.tools.design import extend as extending
from explorer.tools.design import save as saving
from explorer.tools.design import sweep as sweeping
from explorer.tools.design import train as training
from explorer.tools.design.training_text import TrainingText
from explorer.worker import Task

TOKENS_SHOWN = 20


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
    done = sweeping.sweep(_training_text(args, whole=True), planned, specs.values())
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


def train(args: Namespace) -> None:
    """Train a byte-level BPE, on the samples if no PATH is given."""
    chosen = training.settings(
        args.size, args.pattern, args.specials, args.digits, args.indentation
    )
    if os.path.isfile(args.output) and not args.force:  # noqa: PTH113 (Path raises on a long name)
        raise ExplorerError(f"{args.output} exists. Choose another with -o, or add --force.")
    writing.require_writable(args.output)
    text = _training_text(args)
    trained = training.in_worker(text, chosen)
    writing.write_file(args.output, trained.json)
    if args.json:
        report = {key: getattr(trained, key) for key in ("size", "specials", "merges", "curve")}
        print(json.dumps({"file": args.output, **report, "held_out": bool(text.held_out)}))
        return
    say(f"Wrote {args.output}: {_tokens(trained.size, args.size)}.")
    say(f"Special tokens: {', '.join(map(quoted, trained.specials))}")
    first = [quoted(left + right) for left, right in trained.merges[:12]]
    say(f"First merges: {', '.join(first) or 'none'}")
    curve = [(f"{size:,}", f"{ratio:.2f}") for size, ratio in trained.curve.items()]
    measured = "held out" if text.held_out else "on the training text"
    table([("vocabulary", f"bytes/token, {measured}"), *curve], left=0)


def extend(args: Namespace) -> None:
    """Continue a byte-level BPE's training, on the samples if no PATH is given."""
    extending.require_count(args.add)
    saving.require_room(args.output, args.force, saving.EXPORT_FILE)
    base = worker.run(Task.SAVE, extending.base_of, local_spec(args.name))
    done = extending.in_worker(base, _training_text(args), args.add)
    checked = saving.checked(conversion.load_files(done.name, done.files), args.output)
    saving.write(args.output, checked.files, args.force)
    notes = list(dict.fromkeys([*base.converted.notes, *checked.notes]))
    if args.json:
        report = {key: getattr(done, key) for key in ("base", "held_out", "curve", "samples")}
        tokens = [token._asdict() for token in done.tokens]
        print(json.dumps({"folder": args.output, **report, "tokens": tokens, "notes": notes}))
        return
    added = _tokens(len(done.tokens), args.add)
    say(f"Wrote {args.output}: {done.base} and {added}. transformers gives the same ids.")
    for note in notes:
        say(note)
    _report(done)
    if not args.paths:
        say("The samples were the training text too.")


def _tokens(count: int, wanted: int) -> str:
    return plural(count, "token") + (" (no other pair occurs twice)" if count < wanted else "")


def _report(done: extending.Extension) -> None:
    last = len(done.curve) - 1
    points = sorted({round(last * share) for share in (0, 0.01, 0.03, 0.1, 0.25, 0.5, 1)})
    curve = [
        (f"{n:,}", f"{done.curve[n]:,}", f"{done.curve[n] / done.curve[0]:.2f}") for n in points
    ]
    measured = "held-out text" if done.held_out else "training text"
    say()
    table([("added", f"tokens of {measured}", "share"), *curve], left=0)
    best = [
        (quoted(token.text), str(token.id), str(len(token.old_ids)), f"{token.saves:,}")
        for token in done.tokens[:TOKENS_SHOWN]
    ]
    say()
    table([("new token", "id", "old tokens", "saves"), *best], left=1)
    samples = [
        (name, f"{before:,}", f"{after:,}", f"{after / before:.2f}")
        for name, (before, after) in done.samples.items()
    ]
    say()
    table([("sample", "before", "after", "share"), *samples], left=1)


def save(args: Namespace) -> None:
    """Write a folder that transformers' AutoTokenizer loads with the same ids."""
    saving.require_room(args.output, args.force)
    done = worker.run(Task.SAVE, saving.checked, local_spec(args.name), args.output)
    saving.write(args.output, done.files, args.force)
    if args.json:
        print(json.dumps({"folder": args.output, "files": [*done.files], "notes": done.notes}))
        return
    say(f"Wrote {args.output}: {' and '.join(done.files)}. transformers gives the same ids.")
    for note in done.notes:
        say(note)


def _training_text(args: Namespace, whole: bool = False) -> TrainingText:
    if not args.paths and (args.include or args.exclude or args.field):
        raise ExplorerError("--include, --exclude and --field choose from a PATH. Give one.")
    chosen = args.paths or None, args.held_out, args.include, args.exclude
    text = TrainingText.of_paths(*chosen, Reader(args.encoding, args.field), whole)
    report_skipped(*text.skipped)
    return text


def _add_folder(flags: ArgumentParser) -> None:
    flags.add_argument("-o", "--output", required=True, metavar="FOLDER", help="where to write it")
    flags.add_argument("--force", action="store_true", help="replace a tokenizer that is there")


def _add_design_flags(flags: ArgumentParser, several: bool) -> None:
    """The flags for the pattern, the rules and the specials. With `several`, each may repeat."""
    how: dict[str, Any] = {"action": "append"} if several else {}
    more = "; repeat for several" if several else ""
    patterns = ", ".join(training.PATTERNS)
    flags.add_argument("--pattern", help=f"{patterns} or a regex{more} (default: cl100k)", **how)
    for key, kind in split_rules.KINDS.items():
        about = "; ".join(f"{name}: {rule.about}" for name, rule in kind.rules.items())
        usual = f"{training.NO_RULE}: as the pattern has it (default)"
        flags.add_argument(f"--{key}", help=f"{usual}; {about}{more}", **how)
    flags.add_argument("--special", action="append", dest="specials", metavar="TOKEN",
                       help="repeat for several (default: end-of-text, FIM and pad)")  # fmt: skip
    _add_held_out(flags)


def _add_held_out(flags: ArgumentParser) -> None:
    about = "measure on these files; repeat for several (default: a tenth of the text)"
    flags.add_argument("--held-out", action="append", metavar="PATH", help=about)


def add_to(commands: Commands) -> None:
    example = "src/ --size 2000 8000 32000 --digits none --digits single -t gpt2 --plot sweep.html"
    add = (flags := commands.add("sweep", sweep, example, "paths json")).add_argument
    add("--size", nargs="+", action="extend", metavar="N",
        help=f"after any PATH (default: {' '.join(map(str, sweeping.SIZES))})")  # fmt: skip
    _add_design_flags(flags, several=True)
    add("-t", "--tokenizer", action="append", dest="names", default=[], metavar="NAME",
        help=f"measure this one too: {NAMES_HELP}")  # fmt: skip
    add("--width", type=positive, default=sweeping.WIDTH, metavar="N",
        help=f"the model's, for the embedding's size (default: {sweeping.WIDTH})")  # fmt: skip
    add("--plot", metavar="FILE.html", help="write the charts to one offline file")

    flags = commands.add("train", train, "src/ --size 4000 -o tokenizer.json", "paths json")
    flags.add_argument("--size", type=positive, default=1000, help="default: 1000")
    _add_design_flags(flags, several=False)
    fix = "Give it once, or compare several with `sweep`"
    if_repeated = dict.fromkeys(("size", "pattern", *split_rules.KINDS), fix)
    flags.set_defaults(pattern="cl100k", if_repeated=if_repeated)
    flags.add_argument("-o", "--output", default="tokenizer.json", help="default: tokenizer.json")
    flags.add_argument("--force", action="store_true", help="overwrite the output")

    flags = commands.add(
        "extend", extend, "-t gpt2 src/ --add 1000 -o gpt2-code", "name paths json"
    )
    flags.add_argument("--add", type=int, default=1000, metavar="N", help="tokens (default: 1000)")
    _add_held_out(flags)
    _add_folder(flags)

    _add_folder(commands.add("save", save, "-t cl100k_base -o cl100k", "name json"))
