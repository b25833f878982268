"""Reads the lessons: a teacher's own folder first, and then those in data/lessons/."""

import re
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NoReturn

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from explorer.core.errors import PACKAGE, ExplorerError, LineError, explained, one_line
from explorer.loading import catalogue
from explorer.loading.recipes.recipe import line_of, parse_toml
from explorer.loading.spec import CODE, LIKE_A_PATH, TRANSFORMERS, Spec, local_spec, remote_spec
from explorer.runtime import policy

FOLDER = PACKAGE / "data" / "lessons"


class Lesson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str
    question: str
    tokenizers: list[str] = Field(min_length=1, max_length=policy.current().columns)
    text: str = ""
    # Switches, by the names that a share link uses.
    switches: dict[str, JsonValue] = {}
    # A part of the text whose token in the first column is opened.
    inspect: str | None = None
    # Jinja templates and expressions. notes.py has the functions that they may call.
    notice: list[str] = []
    claims: list[str] = []
    # What to try, as HTML. Here and in `notice`, the name of a control is in <em>.
    then: str = ""
    # The parts of the page that hold those controls, which must then be in sight.
    needs: list[Literal["switches", "modes", "merges", "tabs"]] = []


class LessonFile:
    """A lesson and its source. Its `number` is its address, whatever its place in the order."""

    def __init__(self, path: Path, number: int, group: str) -> None:
        self.path, self.number, self.group = path, number, group
        with explained(f"{path.name} cannot be read", "Save it as UTF-8, where it may be read."):
            self.source = path.read_text("utf-8-sig")
        try:
            self.lesson = Lesson.model_validate(parse_toml(path.name, self.source))
        except ValidationError as error:
            # A mistyped key is also a missing one, which has no line.
            first = min(error.errors(), key=lambda fault: fault["type"] == "missing")
            key, why = str(first["loc"][0]), first["msg"]
            if key not in Lesson.model_fields:
                why = f"A lesson has no such key. Use {', '.join(Lesson.model_fields)}"
            self.fail(f"{key}: {why}.", key)
        if self.lesson.inspect and self.lesson.inspect not in self.lesson.text:
            self.fail("inspect is no part of the text.", "inspect")

    def fail(self, message: str, key: str, value: str | None = None) -> NoReturn:
        raise LineError(self.path.name, line_of(self.source, key, value), message) from None

    @contextmanager
    def blamed(self, key: str, value: str) -> Iterator[None]:
        """Gives any error in the block the line of this value. A template can raise anything."""
        try:
            yield
        except Exception as error:
            self.fail(one_line(error, 500), key, value)

    def column(self, name: str, launched: dict[str, Spec]) -> str:
        """The page's name for a tokenizer. One that is a path joins the `launched`."""
        if name.startswith(TRANSFORMERS):
            return TRANSFORMERS + self.column(name.removeprefix(TRANSFORMERS), launched)
        file = CODE.sub(r"\1", name)
        found = (self.path.parent / Path(file).expanduser()).exists()
        if not name or not found or catalogue.is_exact_name(name):
            if name not in launched and LIKE_A_PATH.search(file):
                raise ExplorerError(f"{name} does not exist. Give a path from the lesson's folder.")
            return name if name in launched else remote_spec(name).name
        spec = local_spec(self.path.parent / Path(name).expanduser())
        if launched.get(name, spec).location != spec.location:
            name += " (lesson)"
        launched.setdefault(name, replace(spec, name=name))
        return name


def course(folder: Path | None, launched: dict[str, Spec]) -> tuple[list[LessonFile], list[str]]:
    """The lessons in teaching order, and a sentence for each file that has a mistake.

    The teacher's folder is read each time, so that an edit needs no restart.
    """
    own, mistakes = [], []
    for path in lesson_paths(folder) if folder else ():
        number = 100 + zlib.crc32(path.stem.encode(errors="replace")) % 10**8
        try:
            file = LessonFile(path, number, "This course")
            for name in file.lesson.tokenizers:
                with file.blamed("tokenizers", name):
                    file.column(name, launched)
            own.append(file)
        except ExplorerError as error:
            mistakes.append(str(error))
    return [*own, *built_in()], mistakes


def lesson_paths(folder: Path) -> list[Path]:
    """The lessons' files, with 2-x.toml before 10-x.toml. Recipes may lie among them."""
    found = [path for path in folder.glob("[!.]*.[tT][oO][mM][lL]") if not _is_recipe(path)]
    return sorted(
        found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(9), path.name.lower())
    )


def _is_recipe(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return "base" in tomllib.loads(path.read_text("utf-8-sig"))
    return False


@cache
def built_in() -> list[LessonFile]:
    groups = tomllib.loads((FOLDER / "outline.toml").read_text("utf-8"))
    return [
        LessonFile(FOLDER / f"{name}.toml", int(name[:2]), group)
        for group, names in groups.items()
        for name in names
    ]
