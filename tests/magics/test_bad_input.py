import sys

import pytest
from IPython.core.error import UsageError

from tests.support.hooks import hooks_and_switches


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%tfcompare --fast\nran = 1", "unrecognized arguments: --fast. Its flags are -o, -q"),
        ("%%tfcompare --bud 3\nran = 1", "unrecognized arguments"),
        ("%%tfprofile --xla\nran = 1", "unrecognized arguments: --xla"),
        ("%%tfcompare --budget soon\nran = 1", "needs a positive number of seconds"),
        ("%%tfcompare --budget nan\nran = 1", "needs a positive number of seconds"),
        ("%%tfcompare --steps 0\nran = 1", "needs a whole number above 0"),
        ("%%tfcompare --steps\nran = 1", "expected one argument"),
        ("%%tfcompare\n\n   \n", "empty"),
        ("%%tfcompare\n%%tfprofile\nran = 1", "%%tfprofile cannot run inside %%tfcompare"),
        ("%%tffix\n%%capture\n%%tffix\nran = 1", "%%tffix cannot run inside %%tffix"),
        ("%%tfprofile -q\nget_ipython().run_cell_magic('tfcompare', '', 'ran = 1')", "cannot run inside"),
        ("%%tfprofile -q\n%tfwatch on", "cannot be used inside"),
        ("%tfwatch please", "`%tfwatch on`"),
        ("%tfwatch report", "Nothing has been watched"),
        ("%tfdevices all", "takes no arguments"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(notebook, cell, message):
    before = hooks_and_switches(notebook.shell)

    ran = notebook.attempt(cell)

    assert isinstance(ran.error, UsageError)
    assert ran.output.count("UsageError") == 1
    assert message in ran.output
    assert "Traceback" not in ran.output
    assert "ran" not in notebook.shell.user_ns
    assert hooks_and_switches(notebook.shell) == before


def test_a_syntax_error_leaves_nothing(notebook):
    before = hooks_and_switches(notebook.shell)

    assert isinstance(notebook.attempt("%%tfcompare\nreturn 5").error, SyntaxError)
    assert hooks_and_switches(notebook.shell) == before


def test_a_cell_without_tensorflow_work_runs_once_and_says_so(notebook):
    notebook.run("counts = []")

    report = notebook.compare("counts.append(1)")

    assert report.verdict.startswith("No TensorFlow work ran")
    assert (len(report.runs), report.findings, notebook["counts"]) == (1, (), [1])


def test_missing_tensorflow_is_named(notebook, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setitem(sys.modules, "tensorflow", None)
        ran = notebook.attempt("%%tfcompare\nran = 1")

    assert "TensorFlow is not installed" in ran.output
    assert "ran" not in notebook.shell.user_ns


def test_an_unknown_code_cannot_be_silenced(notebook, caplog):
    output = notebook.attempt("%config TFMagics.silence = ['retracing']").output

    assert "There is no finding 'retracing'" in output + caplog.text
    assert notebook.run("%reload_ext tfmagic\n%config TFMagics.silence").value == []
