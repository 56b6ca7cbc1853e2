"""Calls in a row are booked together, and the figures are what they would be one by one."""

import pytest

from tests.support.notebook import function
from tfmagic.probe.functions.streak import Streak

pytestmark = pytest.mark.every_stack

SETUP = """
import time
count, one = tf.Variable(0), tf.constant(1)

@tf.function
def step(amount):
    tf.debugging.assert_positive(amount)
    count.assign_add(1)
    return tf.while_loop(lambda n: n < amount, lambda n: [n + 1], [0])

step(one)
"""


@pytest.fixture
def booked_together(notebook, monkeypatch):
    sizes, book = [], Streak._book

    def counting(streak, began, marks):
        sizes.append(len(marks) // 3)
        return book(streak, began, marks)

    monkeypatch.setattr(Streak, "_book", counting)
    # On a busy machine, every few runs would be slow enough to end a streak.
    monkeypatch.setattr("tfmagic.probe.functions.streak.QUICK_SECONDS", 0.03)
    notebook.run(SETUP)
    yield sizes
    assert sum(sizes) > 100


def slowest(run):
    return max(run.step_log, key=lambda step: step.seconds)


def test_counts_are_exact_and_the_parts_add_up(notebook, booked_together):
    report = notebook.profile("for _ in range(1500):\n    step(one)")

    run, step = report.runs[0], function(report, "step")
    node = next(each for each in run.account.walk() if each.kind == "function")
    running = next(each for each in node.children if each.kind == "execute")
    assert (run.steps, run.step_log[-1].number, step.calls, node.count) == (1500,) * 4
    assert running.seconds == pytest.approx(run.split.execute, rel=0.02)
    assert run.split.execute < step.seconds < run.seconds
    assert all(0 < each.split.execute < each.seconds for each in run.step_log)


def test_one_slow_step_in_python_is_caught(notebook, booked_together):
    run = notebook.profile("""
        for number in range(1, 1501):
            if number == 1234:
                time.sleep(0.5)
            step(one)
    """).runs[0]

    assert slowest(run).number == 1234
    assert slowest(run).split.python >= 0.5


def test_one_slow_run_of_the_graph_is_caught(notebook, booked_together):
    notebook.run("many = tf.constant(400_000)")

    run = notebook.profile("for n in range(1, 1501):\n    step(many if n == 1234 else one)").runs[0]

    assert (run.steps, slowest(run).number) == (1500, 1234)
    assert slowest(run).split.execute > 0.8 * slowest(run).seconds


def test_a_late_trace_belongs_to_its_step(notebook, booked_together):
    report = notebook.profile("for n in range(1, 1501):\n    step(2 if n == 1234 else one)")

    assert (function(report, "step").calls, function(report, "step").traces) == (1500, 1)
    assert [each.number for each in report.runs[0].step_log if each.split.trace] == [1234]


def test_a_call_that_raises_is_no_step(notebook, booked_together):
    notebook.run("zero = tf.constant(0)")

    report = notebook.profile("for n in range(1500):\n    step(one if n < 1234 else zero)", raises=True)

    assert (report.runs[0].steps, function(report, "step").calls) == (1234, 1235)


def test_a_new_function_at_the_address_of_a_dead_one_is_told_apart(notebook, booked_together):
    report = notebook.profile("""
        def first(x): return x + 1
        def second(x): return x + 2
        for each in (first, second):
            wrapped = tf.function(each)
            for _ in range(700):
                wrapped(one)
            del wrapped
    """)

    assert (function(report, "first").calls, function(report, "second").calls) == (700, 700)


def test_steps_stops_at_the_very_step(notebook):
    notebook.run(SETUP)

    # A streak could begin after the 71st call.
    for limit in range(68, 76):
        notebook.run("count.assign(0)")
        report = notebook.profile("for _ in range(1500):\n    step(one)", f"--steps {limit}")

        assert (report.runs[0].steps, int(notebook["count"])) == (limit, limit)
