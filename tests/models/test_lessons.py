"""What the lessons say of a model is true of it."""

import pytest

import explorer
from explorer.web.learn.course import built_in
from explorer.web.learn.notes import Notes

ASKING = [file for file in built_in() if "asked" in file.lesson.switches]


@pytest.mark.parametrize("file", ASKING, ids=lambda file: file.path.stem)
def test_every_note_and_claim_that_needs_a_model(file):
    first = [explorer.predict(name, "1, 2,").iloc[0] for name in file.lesson.switches["asked"]]
    notes = Notes(file, {}, with_model=True)
    assert len(notes.rendered()) == len(file.lesson.notice)
    assert notes.no_odds is None
    assert notes.chance("gpt2", "1, 2,", " 3") == pytest.approx(first[0].probability, rel=1e-3)
