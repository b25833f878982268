import explorer


def test_an_explanation_is_short_in_a_terminal_and_in_a_notebook():
    explanation = explorer.explain("gpt2", "<b>unbelievably</b> " * 20)
    assert repr(explanation).startswith("<Explanation of ") and len(repr(explanation)) < 120
    shown = explanation._repr_html_()
    assert "<b>" not in shown and "&lt;" in shown and "more: see lines()" in shown
    assert shown.count("\n") == 30 and "\nids: 27 65 29 " in shown
