"""`--steps` counts the steps of the training, and its projection covers the whole job."""

import dataclasses
import signal

import pytest

from tests.journeys.test_used_kernel import MODEL
from tests.support.replay import replay
from tests.views.agreement import assert_figures_agree
from tfmagic.rules.tracing.retracing import how_often
from tfmagic.run.watching import real_run
from tfmagic.views.presenter import Presenter

FIT = "model.fit(x, x[:, :1], epochs=2, verbose=0)"
ADAPT = "tf.keras.layers.Normalization().adapt(tf.data.Dataset.from_tensor_slices(x[:64]).batch(2))"
HELPERS = f"""
weight, scale = tf.Variable(1.0), tf.function(lambda value: 2 * value)

@tf.function
def descend():
    with tf.GradientTape() as tape:
        loss = weight * weight
    weight.assign_sub(0.01 * tape.gradient(loss, weight))

class Trainer:
    def go(self):
        {FIT}
"""
SCALING = "for _ in range(40):\n    scale(x)"


@pytest.mark.every_stack
def test_the_steps_of_adapt_do_not_count(notebook):
    notebook.run(MODEL)

    report = notebook.profile(f"{ADAPT}\n{FIT}\nprint(x)", "--steps 5")

    assert (report.runs[0].step_name, report.runs[0].steps) == ("a batch of `model.fit`", 5)
    assert "asked for 5 steps, so the code from line 4 on did not run" in report.verdict


@pytest.mark.parametrize(
    ("cell", "step"),
    [
        (f"{SCALING}\nTrainer().go()", "a batch of `model.fit`"),
        (f"{SCALING}\nfor _ in range(40):\n    descend()", "a call of `descend`"),
        (f"descend()\nfor _ in range(40):\n    descend()\n{FIT}", "a call of `descend`"),
        (f"{SCALING}\nprint('no model.fit here')", "a call of `scale`"),
    ],
)
def test_an_earlier_loop_runs_to_its_end_only_if_training_follows(notebook, cell, step):
    notebook.run(f"{MODEL}{HELPERS}\ndescend()")

    run = notebook.profile(cell, "--steps 5").runs[0]

    assert (run.step_name.replace("<lambda>", "scale").replace("lambda", "scale"), run.steps) == (step, 5)


@pytest.mark.parametrize(
    ("folds", "steps", "expected", "missing"),
    [
        ("range(5)", 10, 1000, ("other work of the loop on line 2",)),
        ("enumerate('a b c'.split())", 250, 600, ()),
        ("(n for n in range(5))", 10, 200, ("later passes of the loop on line 2",)),
    ],
)
def test_a_fit_in_a_loop_is_projected_for_every_fold(notebook, folds, steps, expected, missing):
    notebook.run(f"{MODEL}{HELPERS}")

    report = notebook.profile(f"for fold in {folds}:\n    Trainer().go()", f"--steps {steps}")

    assert (report.runs[0].expected_steps, report.runs[0].not_projected) == (expected, missing)
    assert_figures_agree(report)


def test_a_rehearsal_that_is_cut_short_projects_its_traces_with_its_time():
    real = replay("unrolled-loop.before").real
    run = dataclasses.replace(real.run, real=False, steps=50, expected_steps=1000, projected_seconds=40.0)
    assert how_often(dataclasses.replace(real, run=run), real.functions[0], 50) == "a projected 1,000 times"
    assert how_often(real, real.functions[0], 50) == "50 times"


@pytest.mark.parametrize("cell", ["%%tfprofile\n{}", "with tfmagic.watch():\n    {}"])
def test_a_second_interrupt_does_not_cost_the_report(notebook, monkeypatch, cell):
    def interrupted(run, error=None):
        if error:
            signal.raise_signal(signal.SIGINT)
        stop(run, error)

    stop, usual = real_run.RealRun.stop, signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(real_run.RealRun, "stop", interrupted)
    notebook.run("import signal, tfmagic")

    ran = notebook.attempt(cell.format("tf.ones(2); signal.raise_signal(signal.SIGINT)"))

    assert isinstance(ran.error, KeyboardInterrupt) and "because it was interrupted" in ran.output
    assert signal.getsignal(signal.SIGINT) is usual


def test_watch_follows_the_settings_of_the_magics(notebook, monkeypatch):
    given = []
    monkeypatch.setattr(notebook.shell, "kernel", object(), raising=False)
    monkeypatch.setattr(Presenter, "finish", lambda presenter, _: given.append(presenter._embed_plotly))

    notebook.run("%config TFMagics.embed_plotly = True\nimport tfmagic\nwith tfmagic.watch():\n    pass")

    assert given == [True]
