import pickle

import pytest

import explorer
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding, NotApplicable, Report, require_known_codes


def report_of(*severities, broken=(), message=""):
    report = Report()
    report += [Finding(f"an-{severity}", severity, message, "", "") for severity in severities]
    for code in broken:
        report.could_not_run(code, "No time.")
    return report


@pytest.mark.parametrize(
    ("report", "options", "status", "verdict"),
    [
        (report_of("info"), {"strict": True}, 0, "No problem was found."),
        (report_of("warning"), {}, 0, "No errors, 1 warning."),
        (report_of("warning"), {"strict": True}, 1, "1 warning, which a strict check does not"),
        (report_of("error"), {}, 1, "1 error, 0 warnings."),
        (report_of("error"), {"ignore": ["an-error"]}, 0, "Ignored: an-error. Nothing else"),
        (report_of(broken=["x"]), {}, 2, "Incomplete: 1 check could not run (x)."),
        (report_of("warning", broken=["x"]), {}, 2, "1 warning. Incomplete"),
        (report_of("error", broken=["x"]), {}, 1, "1 error, 0 warnings. Incomplete"),
        (report_of("error", broken=["x"]), {"ignore": ["an-error"]}, 2, "Incomplete"),
        (report_of(broken=["x"]), {"ignore": ["x"]}, 0, "Ignored: x."),
    ],
)
def test_the_status_and_the_closing_sentence(report, options, status, verdict):
    report = pickle.loads(pickle.dumps(report))
    assert report.status(**options) == status
    assert report.verdict(**options).startswith(verdict)


def test_a_report_is_true_unless_every_check_ran_and_found_nothing():
    reports = [report_of(), report_of("warning"), report_of("error"), report_of(broken=["x"])]
    assert list(map(bool, reports)) == [False, True, True, True]
    assert [report.ok for report in reports] == [True, True, False, False]


def test_python_prints_what_the_command_does(cli):
    assert cli("check", "-t", "demo-fim-bpe")[1] == f"{explorer.check('demo-fim-bpe')}\n"


def test_a_check_passes_only_if_all_its_steps_ran_and_found_nothing():
    def step(*events):
        for event in events:
            if isinstance(event, Exception):
                raise event
            yield event

    report, found = Report(), Finding("half", "error", "", "", "")
    report.run("sound", step, "Fine.")
    report.run("idle", lambda: step(NotApplicable("No template.")), "")
    report.run("half", lambda: step(found, ExplorerError("No time.")), "")
    report.run("half", step, "Fine.")
    assert report == [found]
    assert report.as_dict()["passed"] == {"sound": "Fine."}
    assert report.as_dict()["broken"] == {"half": "No time."}
    assert report.skipped == {"idle": "No template.", "half": "No time."}


def test_an_unknown_code_cannot_be_ignored():
    require_known_codes(["pad-is-eos"], {"pad-is-eos"})
    with pytest.raises(ExplorerError, match="Did you mean pad-is-eos"):
        require_known_codes(["pad_is_eos"], {"pad-is-eos", "id-gap"})
    report = explorer.check("demo-fim-bpe")
    for judge in (report.status, report.verdict):
        with pytest.raises(ExplorerError, match="Did you mean pad-is-eos"):
            judge(ignore=["pad_is_eos"])
    with pytest.raises(ExplorerError, match="has the code “5”"):
        report.status(ignore=5)


def test_one_code_may_be_given_without_a_list():
    assert report_of("error", broken=["an"]).status(ignore="an-error") == 2


def test_a_notebook_shows_a_users_text_as_text():
    view = report_of("error", broken=["x"], message="<s><script>")._repr_html_()
    assert "&lt;s&gt;&lt;script&gt;" in view
    assert "could not run, x" in view


def test_a_notebook_names_unread_weights_and_a_prompts_findings():
    assert "does not apply, untrained-token" in explorer.check("demo-fim-bpe")._repr_html_()
    prompt = explorer.chat("smollm2", [{"role": "bot", "content": "Hi"}])
    assert "unknown-role" in prompt._repr_html_()
