from dataclasses import replace

import pytest

import tfmagic
from tests.views import samples
from tests.views.samples import node
from tfmagic import latest

SETUP = "@tf.function\ndef scale(x):\n    return tf.constant(2) * x"


def test_against_the_last_report_or_a_file_tells_which_findings_went(notebook):
    notebook.run(SETUP)
    before = notebook.profile("for n in range(20):\n    scale(n)")
    tfmagic.save(before, "my report.json")
    for flags in ("--against last", '--against "my report.json"'):
        after = notebook.profile("for n in range(20):\n    scale(tf.constant(n))", flags)
        assert after.difference.before.seconds == before.runs[0].seconds
        assert "python-argument" in [each.code for each in after.difference.gone]
    assert after.cell.split("\n")[2] == "    scale(tf.constant(n))"
    assert "core" in after.machine


@pytest.mark.parametrize(("name", "words"), [("last", "no earlier report"), ("gone.json", "no such file")])
def test_without_an_earlier_report_the_cell_does_not_run(notebook, monkeypatch, name, words):
    monkeypatch.setattr(latest, "_reports", [])
    ran = notebook.attempt(f"%%tfprofile --against {name}\nhas_run = True")
    assert words in str(ran.error)
    assert "has_run" not in notebook.shell.user_ns


CALLS = "for n in range(40):\n    scale(n)"
MENDED = "for n in range(40):\n    scale(tf.constant(n))"


def test_a_run_that_found_its_graphs_built_is_compared_as_in_a_fresh_kernel(notebook):
    notebook.run(f"{SETUP}\n{CALLS}")
    before = notebook.compare(CALLS)
    difference = notebook.profile(MENDED, "--against last").difference
    assert difference.before.seconds == before.runs[0].fresh.seconds
    assert before.runs[0].fresh.split.trace > 0 == before.runs[0].split.trace
    assert [each.code for each in difference.gone] == ["python-argument"]
    assert "as in a fresh kernel" in difference.cautions[0]


def test_a_typo_does_not_cost_the_earlier_run_and_mends_nothing(notebook):
    notebook.run(SETUP)
    before = notebook.profile(CALLS)
    crashed = notebook.profile(MENDED.replace("constant", "constnat"), "--against last", raises=True)
    assert (crashed.difference.gone, tfmagic.last_report()) == ((), crashed)
    notebook.profile("scael(1)", raises=True)
    assert notebook.profile(MENDED, "--against last").difference.before.seconds == before.runs[0].seconds


def with_run(report, **changes):
    return replace(report, runs=(replace(report.runs[0], **changes),))


def test_a_head_start_proves_something_only_by_losing():
    quick, slow = samples.slow_fit(0.2), samples.slow_fit()
    warm = with_run(quick, head_start=True)
    assert tfmagic.difference(warm, slow).verdict.endswith(
        "cannot be compared, as one found its graphs built."
    )
    assert tfmagic.difference(with_run(slow, head_start=True), quick).outcome == "faster"
    assert (
        tfmagic.difference(samples.retracing(), with_run(samples.healthy(), head_start=True)).step
        == "not comparable"
    )
    assert tfmagic.difference(with_run(warm, fresh=slow.runs[0]), quick).outcome == "faster"


def test_a_finding_that_the_other_run_did_not_look_for_or_come_to_is_neither_gone_nor_new():
    compared = replace(samples.retracing(), findings=(replace(samples.RETRACING, code="modes-disagree"),))
    profiled = replace(compared, findings=(), comparisons=())
    assert tfmagic.difference(compared, profiled).gone == tfmagic.difference(profiled, compared).new == ()
    assert tfmagic.difference(compared, replace(compared, findings=())).gone == compared.findings
    assert tfmagic.difference(samples.retracing(), with_run(profiled, complete=False, steps=3)).gone == ()


def test_a_layer_that_keras_has_renamed_is_not_said_to_take_no_time():
    def fit(name, seconds):
        graph = node("execute", "running the graph", node("layer", name, seconds), node("part", "loss", 1.0))
        return with_run(samples.slow_fit(), seconds=seconds + 1, account=node("cell", "cell", graph))

    (move,) = tfmagic.difference(fit("`conv2d`", 9.0), fit("`conv2d_1`", 3.0)).moved
    assert (move.name, move.before_seconds, move.after_seconds) == ("running the graph", 10.0, 4.0)
