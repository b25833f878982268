"""The lessons' claims are true, and a teacher's own lessons work beside them."""

import shutil

import pytest

import explorer
from explorer.core.errors import PACKAGE
from explorer.web.backend.visitors import Visitors
from explorer.web.learn import course
from explorer.web.learn.notes import Notes
from tests.web.page import Page, plain

OWN = """title = "Ours"
question = "Why?"
tokenizers = [
    "gpt2",
    "./ours",
]
text = '''
a
b'''
notice = [
    "gpt2 gives {{ count('gpt2') }}.",
    "Ours gives \\"{{ count('./ours') }}\\", and {{ count('digits.toml', '123') }}.",
]
claims = ["count('gpt2') == 3"]
"""


@pytest.mark.parametrize("file", course.built_in(), ids=lambda file: file.path.stem)
def test_a_lessons_claims_hold(file):
    notes = Notes(file, {}, with_model=False)
    assert file.lesson.claims
    assert len(notes.rendered()) >= 2
    assert (notes.no_odds is not None) == ("asked" in file.lesson.switches)


def test_every_lesson_is_in_the_outline_and_keeps_its_address():
    files = {file.number: file for file in course.built_in()}
    assert len(files) == len(list(course.FOLDER.glob("[0-9]*.toml")))
    released = "token bpe tokens indentation numbers bytes languages special space lossy masks"
    for number, word in enumerate([*released.split(), "adding", "letters", "glitch"], 1):
        assert word in files[number].path.stem


def test_what_the_lessons_ask_the_student_to_try():
    gpt2 = explorer.load("gpt2")
    assert len(gpt2.tokenize(" strawberry")) == 1 < len(gpt2.tokenize("strawberry"))
    assert len(explorer.load("mistral-v3").tokenize("a😂")) == 2


def first_lesson(page):
    return page.call("lesson", number=page.call("outline")["order"][0])


def test_a_teachers_lesson_uses_tokenizers_beside_it(tmp_path):
    shutil.copytree(PACKAGE / "data/tokenizers/demo-fim-bpe", tmp_path / "ours")
    (tmp_path / "digits.toml").write_text('version = 1\nbase = "./ours"\ndigits = "single"')
    (tmp_path / "10.toml").write_bytes(OWN.replace("\n", "\r\n").encode("utf-8-sig"))
    page = Page(visitors=Visitors([], tmp_path))
    lesson = first_lesson(page)
    assert 'Ours gives "3", and 3.' in plain(lesson["html"])
    assert lesson["setup"] == {"text": "a\nb", "tokenizers": ["gpt2", "./ours"]}
    page.tokenizers = lesson["setup"]["tokenizers"]
    assert page.show("def f").ids(1) == explorer.load("demo-fim-bpe").encode("def f")
    assert page.call("start")["launched"] == []

    (tmp_path / "9.toml").write_text(OWN)
    assert page.call("outline")["order"][1:3] == [lesson["number"], 1]
    assert "left out" not in page.call("outline")["html"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"Why?"', "Why?", "line 2: this is not valid TOML"),
        ("question", "qeustion", "line 2: qeustion: A lesson has no such key"),
        ('"Why?"', "7", "line 2: question: Input should be a valid string"),
        ('    "gpt2"', '    "./gone.json"', "line 4: ./gone.json does not exist"),
        ('"smollm2",', '"gtp2",', "line 5: There is no tokenizer named 'gtp2'"),
        ("{{ count('smollm2')", "{{ cuont('smollm2')", "line 12: 'cuont' is undefined"),
        ("') }}.", "' }}.", "line 11: unexpected '}'"),
        ("count('gpt2') ==", "chance('gpt2', '', 'a') ==", "line 14: chance needs a text"),
        ("== 3", "== 4", "line 14: It claims count('gpt2') == 4, which is false"),
        ("claims =", 'inspect = "c"\nclaims =', "line 14: inspect is no part"),
    ],
)
def test_a_mistake_names_its_file_and_line(tmp_path, old, new, words):
    sound = OWN.replace("./ours", "smollm2").replace("digits.toml", "gpt2")
    (tmp_path / "bad.toml").write_text(sound.replace(old, new, 1))
    (tmp_path / "good.toml").write_text(sound)
    page = Page(visitors=Visitors([], tmp_path))
    outline = page.call("outline")
    shown = [page.call("lesson", number=n)["html"] for n in outline["order"] if n >= 100]
    assert f"bad.toml, {words}" in plain(outline["html"] + shown[0])
    assert "gpt2 gives 3." in shown[-1]
