"""The lessons' claims are true."""

import pytest

import explorer
from explorer.web.learn import lessons


@pytest.mark.parametrize("lesson", lessons.lessons(), ids=lambda lesson: lesson.title)
def test_a_lessons_claims_hold(lesson):
    assert lesson.claims
    assert len(lessons.notices(lesson)) == len(lesson.notice)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"claims": ["count('gpt2') == 0"]}, "is false"), ({"tokenizers": ["gone"]}, "gone")],
)
def test_a_lesson_that_cannot_run_says_so(change, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        lessons.notices(lessons.lessons()[0].model_copy(update=change))


def test_what_the_lessons_ask_the_student_to_try():
    gpt2 = explorer.load("gpt2")
    assert len(gpt2.tokenize(" strawberry")) == 1 < len(gpt2.tokenize("strawberry"))
    assert len(explorer.load("mistral-v3").tokenize("a😂")) == 2
