"""The `shard` command: writes files as one token shard, as nanoGPT reads it."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from explorer import worker
from explorer.checks.shard.markers import markers_of
from explorer.cli.command import Commands
from explorer.cli.console import report_skipped, say
from explorer.core.errors import ExplorerError
from explorer.core.wording import plural
from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.engines.tokenizer import Tokenizer
from explorer.runtime import progress, writing
from explorer.tools.design.training_text import batches
from explorer.worker import Task


def shard(args: Namespace) -> int:
    """Write files as one shard of ids, with the end-of-text token after each document."""
    if Path(args.output).suffix != ".bin":
        raise ExplorerError("A shard is written as a .bin file. Name one, such as train.bin.")
    writing.require_writable(args.output)
    if Path(args.output).exists() and not args.force:
        raise ExplorerError(f"{args.output} exists. Choose another with -o, or add --force.")
    found = files.find(args.paths, args.include, args.exclude)
    unread, binary = list[str](), list[str]()
    texts = Reader(args.encoding, args.field).texts(found, unread.append, binary.append, whole=True)
    with worker.borrowed(args.name) as spec, progress.progress_bar(True):
        markers = worker.run(Task.COUNT, markers_of, spec)
        if not markers.separators:
            fix = 'Give it one in a recipe: specials = ["<|endoftext|>"].'
            raise ExplorerError(f"{spec.name} has no token to end a document with. {fix}")
        separator = min(markers.separators[0], key=markers.begins)
        dtype, documents, tokens = np.dtype("<u2" if markers.size <= 2**16 else "<u4"), 0, 0
        with writing.replacing(args.output) as out:
            for batch in batches(filter(None, texts)):
                size = sum(map(len, batch))
                for ids in worker.run(Task.COUNT, Tokenizer.ids_of, spec, batch, "text", size=size):
                    at = 0 if markers.begins(separator) else len(ids)
                    out.write(np.insert(ids.astype(dtype), at, separator).tobytes())
                    documents, tokens = documents + 1, tokens + len(ids) + 1
                progress.report(f"Writing: {tokens:,} tokens")
            report_skipped(*binary, *unread)
            if not documents:
                raise ExplorerError("There is no text to write. Give files that have some.")
    say(f"Wrote {args.output}: {tokens:,} tokens in {plural(documents, 'document')}, as {dtype}.")
    if unread:
        say("Incomplete: the shard lacks text that was skipped. Mend that, or --exclude it.")
    return 2 if unread else 0


def add_to(commands: Commands) -> None:
    flags = commands.add("shard", shard, "-t ./tokenizer.json src -o train.bin", "name paths")
    flags.add_argument("-o", "--output", required=True, metavar="FILE.bin")
    flags.add_argument("--force", action="store_true", help="replace the file if it exists")
