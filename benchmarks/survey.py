"""Every command, function and tab against the plainest script for its job, as a Markdown table.

python -m benchmarks.survey [--processor] [JOB ...]

What another benchmark holds to such a script is left out: `serve` and a keystroke (page),
`tokenize` (core), and `audit` of shards (shards). The jobs that run a model need the extra `model`.
"""

import argparse
import gettext
import json
import os
import shlex
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import explorer as ex
from benchmarks import plain
from benchmarks.plain import CHAT_MODEL, MODEL, read
from benchmarks.report import processor_seconds, seconds
from explorer.runtime.policy import MB
from explorer.web.doctor import tab as doctor
from explorer.web.files import results, views
from explorer.web.files.tab import chart_of
from explorer.web.vocabulary.tab import SearchForm, find
from tests import machine
from tests.web import page as calls

# For each size: the encoding, the bytes of one text, and the bytes of a folder.
SIZES = {"small": ("cl100k_base", 2000, 40_000), "large": ("o200k_base", MB, 4 * MB)}
# A quick job runs again until it has taken this long, and the median counts.
SECONDS, MOST_ROUNDS = 1.0, 15
Page: Any = calls.Page  # The tests have no annotations.
Work = Callable[[str], object]
Clock = Callable[[Callable[[], object]], float]


def sources(size: int) -> Iterator[tuple[str, str]]:
    """Suffixes and texts that the product was not tuned to, a quarter of `size` of each kind.

    They come with the installed packages: C++, minified JavaScript, prose, and many languages.
    """

    def translations(path: Path) -> str:
        with path.open("rb") as file:
            return "\n".join(vars(gettext.GNUTranslations(file))["_catalog"].values())

    kinds: dict[str, tuple[str, Callable[[Path], str]]] = {
        ".h": ("pyarrow/include/**/*.h", read),
        ".js": ("gradio/templates/frontend/assets/*.js", read),
        ".md": ("*.dist-info/METADATA", read),
        ".txt": ("pycountry/locales/*/*/iso3166-1.mo", translations),
    }
    for suffix, (pattern, text_of) in kinds.items():
        left = size // len(kinds)
        for path in sorted(Path(sysconfig.get_path("purelib")).glob(pattern)):
            if left > 0:
                data = text_of(path).encode()[: min(left, size // 12)]
                left -= len(data)
                yield suffix, data.decode(errors="ignore")


def write_inputs(name: str, text_bytes: int, folder_bytes: int) -> None:
    def mixed(size: int) -> str:
        return "".join(text for _, text in sources(size)).replace("<|", "<")

    def messages(text: str) -> list[dict[str, str]]:
        parts = enumerate(text[at : at + 400] for at in range(0, len(text) // 800 * 800, 400))
        return [{"role": ("user", "assistant")[n % 2], "content": part} for n, part in parts]

    text, turns = mixed(text_bytes), messages(mixed(folder_bytes))
    part = mixed(min(text_bytes, 100_000))
    chats = (json.dumps({"messages": turns[at : at + 4]}) for at in range(0, len(turns), 4))
    inputs = {
        "text": text,
        "edited": f"{text[:-100]} {text[-100:]}",
        "part": part,
        "line": mixed(min(text_bytes // 10, 9000)),
        "prompt": mixed(min(text_bytes // 20, 1500)),
        "chat": json.dumps(messages(part)),
        "chats.jsonl": "\n".join(chats),
        "ids": json.dumps(plain.encoding(name).encode_ordinary(text)[:250_000]),
        **{f"files/{n}{suffix}": text for n, (suffix, text) in enumerate(sources(folder_bytes))},
    }
    Path("files").mkdir()
    for file, content in inputs.items():
        Path(file).write_bytes(content.encode())


def python(*arguments: str) -> None:
    # An installed package has its bytecode cached.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(machine.ROOT)}
    with Path("ids").open() as ids:
        done = subprocess.run([sys.executable, *arguments], stdin=ids, capture_output=True, env=env)
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
        raise SystemExit(f"{shlex.join(arguments)} failed: {done.stderr.decode()}")


def explore(*names: str, file: str = "text", **settings: str) -> Any:
    """A page in which a file has been pasted."""
    page = Page(*names).show(read(file), **settings)
    if failed := [head for head in page.reply["columns"] if head["state"] != "done"]:
        raise SystemExit(f"A column has no tokens: {failed}")
    return page


def given(tab: str, pattern: str, name: str) -> Any:
    """A page in which files have been dropped on a tab."""
    page = Page(name)
    page.give({path.name: path.read_bytes() for path in Path().glob(pattern)}, tab)
    return page


def drawn(result: results.FilesResult) -> object:
    chart = chart_of(result, "Counts", "file", result.tokenizers[0], 8192)
    return views.answer(result), views.table(result, views.TableView()), chart.to_json()


def vocabulary_tab(form: SearchForm) -> object:
    found = find(form, Page().visitor.spec)
    return found.html(), [chart.to_json() for chart in found.charts("red")]


def doctor_tab(name: str) -> object:
    doctor._reports.clear()
    return list(doctor.cards(Page().visitor, [name]))


def train_tab(call: str, name: str, **form: object) -> object:
    page = given("train", "files/*", name)
    page.call(call, **form)
    return page.visitor.jobs["train"].result()


class Job(NamedTuple):
    """A script, and what does its job here. In `command`, {} is the encoding."""

    script: Work
    command: str | None = None
    function: Work | None = None
    tab: Work | None = None


SWEEP: dict[str, Any] = {"patterns": ["gpt2"], "digits": ["none"], "indentation": ["none"]}
JOBS = {
    "list": Job(plain.names, "list"),
    "show": Job(plain.coloured, "show -t {} text", tab=explore),
    "show as JSON": Job(
        plain.records,
        "show -t {} text --json",
        tab=lambda t: explore(t).call("export", format="json"),
    ),
    "show as HTML": Job(
        plain.spans,
        "show -t {} part -o view.html",
        lambda t: ex.show(t, read("part")).save("view.html"),
        lambda t: explore(t, file="part").call("export", format="html"),
    ),
    "explain": Job(
        plain.merges,
        "explain -t {} line",
        lambda t: ex.explain(t, read("line")),
        lambda t: explore(t, file="line").call("inspect", name=t, offset=100),
    ),
    "decode": Job(
        plain.decode,
        "decode -t {} -",
        lambda t: ex.load(t).decode(json.loads(read("ids"))),
        partial(explore, file="ids", mode="ids"),
    ),
    "vocab, a search": Job(
        plain.search,
        "vocab -t {} king",
        lambda t: ex.vocabulary(t, "king"),
        lambda t: vocabulary_tab(SearchForm(t, "king")),
    ),
    "vocab, all": Job(plain.vocabulary, "vocab -t {}", ex.vocabulary),
    "vocab, shared": Job(
        plain.shared_tokens, tab=lambda t: vocabulary_tab(SearchForm(t, other="gpt2"))
    ),
    "heal": Job(plain.continuations, function=lambda t: ex.heal(t, read("text"))),
    "count": Job(
        plain.count,
        "count -t {} files",
        lambda t: ex.count("files", t),
        lambda t: drawn(results.count(given("files", "files/*", t).visitor, [t])),
    ),
    "count, syntax": Job(plain.lexemes, "count -t {} files --syntax"),
    "split": Job(
        plain.split, "split -t {} text --max-tokens 512", lambda t: ex.split(t, read("text"), 512)
    ),
    "shard": Job(plain.shard, "shard -t {} files -o train.bin --force"),
    "diff": Job(
        plain.differing_cuts,
        "diff -t {} -t gpt2 text",
        lambda t: ex.diff(t, "gpt2", read("text")),
        lambda t: explore(t, "gpt2").view(differences=True),
    ),
    "diff_texts": Job(
        plain.divergence,
        "diff -t {} text edited",
        lambda t: ex.diff_texts(t, read("text"), read("edited")),
    ),
    "check": Job(
        plain.round_trips, "check -t {} text", lambda t: ex.check(t, read("text")), doctor_tab
    ),
    "compare": Job(
        plain.differing_files, "compare {} gpt2 files", lambda t: ex.compare(t, "gpt2", "files")
    ),
    "chat": Job(
        plain.chat,
        f"chat -t {CHAT_MODEL} chat",
        lambda _: ex.chat("smollm2", json.loads(read("chat"))),
        lambda _: explore("smollm2", file="chat", mode="chat"),
    ),
    "audit": Job(
        plain.chats,
        f"audit -t {CHAT_MODEL} chats.jsonl",
        lambda _: ex.audit("chats.jsonl", "smollm2"),
        lambda t: drawn(results.audit(given("files", "chats.jsonl", t).visitor, "smollm2")),
    ),
    "train": Job(
        plain.train,
        "train files --size 2000 --pattern gpt2 -o trained.json --force",
        lambda _: ex.train("files", 2000, "gpt2"),
        partial(train_tab, "start_training", size=2000, pattern="gpt2"),
    ),
    "extend": Job(
        plain.train,
        "extend -t gpt2 files --add 1744 -o extended --force",
        lambda _: ex.extend("gpt2", "files", 1744),
    ),
    "sweep": Job(
        plain.sweep,
        "sweep files --size 1000 2000 4000 --pattern gpt2",
        lambda _: ex.sweep("files", [1000, 2000, 4000], "gpt2"),
        partial(
            train_tab, "start_sweep", sizes="1000 2000 4000", specials="", width="768", **SWEEP
        ),
    ),
    "save": Job(
        plain.save,
        "save -t smollm2 -o saved --force",
        lambda _: ex.load("smollm2").save("saved", force=True),
    ),
    "embeddings": Job(plain.cosines, "vocab -t gpt2 --untrained", lambda _: ex.embeddings("gpt2")),
    "neighbours": Job(
        plain.cosines, "vocab -t gpt2 --near id:188", lambda _: ex.neighbours("gpt2", 188)
    ),
}
# These read no input, so they have one size.
ONE_SIZE = ("list", "save", "embeddings", "neighbours")
if find_spec("torch"):
    JOBS["predict"] = Job(
        plain.odds, f"predict -t {MODEL} prompt", lambda _: ex.predict("gpt2", plain.prompt())
    )
    JOBS["surprisal"] = Job(plain.odds, function=lambda _: ex.surprisal("gpt2", plain.prompt()))


def pairs(job: Job, name: str) -> Iterator[tuple[str, Callable[[], object], Callable[[], object]]]:
    """Each way to do a job, with our work and the script's. A command's script is a process."""
    if job.command:
        script = f"from benchmarks import plain; print(plain.{job.script.__name__}({name!r}))"
        command = partial(python, "-m", "explorer", *job.command.format(name).split())
        yield "command", command, partial(python, "-c", script)
    for way, work in (("function", job.function), ("tab", job.tab)):
        if work:
            yield way, partial(work, name), partial(job.script, name)


def cell(clock: Clock, *works: Callable[[], object]) -> str:
    """Our time over the script's, and then our time."""
    rounds: list[list[float]] = []
    while len(rounds) < MOST_ROUNDS and sum(chain(*rounds)) < SECONDS:
        rounds.append([clock(work) for work in works])
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    took = f"{ours:.1f} s" if ours >= 1 else f"{1000 * ours:.{1 if ours < 0.01 else 0}f} ms"
    return f"{ours / theirs:.1f} ({took})"


def survey(chosen: list[str], clock: Clock, folder: Path) -> None:
    for size, inputs in SIZES.items():
        (folder / size).mkdir()
        with chdir(folder / size):
            write_inputs(*inputs)
    print("| Times as long as a script (our time) | As a | Small | Large |\n|---|---|---|---|")
    for label in chosen:
        rows: dict[str, list[str]] = {}
        for size, (name, *_) in list(SIZES.items())[: 1 if label in ONE_SIZE else None]:
            for way, *works in pairs(JOBS[label], name):
                # Only a command is timed with its loading. The rest first run on the small input.
                with chdir(folder / "small"):
                    for work in [] if way == "command" else works:
                        work()
                with chdir(folder / size):
                    rows.setdefault(way, []).append(cell(clock, *works))
        for way, cells in rows.items():
            print(f"| {label} | {way} | {' | '.join([*cells, ''][:2])} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of: {'; '.join(JOBS)}")
    parser.add_argument("--processor", action="store_true", help="processor time, with children's")
    args = parser.parse_args()
    if not (chosen := [job for job in JOBS if job.startswith(tuple(args.jobs or [""]))]):
        parser.error("No job starts with that name.")
    machine.fetch_vocabularies()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        survey(chosen, processor_seconds if args.processor else seconds, Path(temporary))
