"""Notebooks that make a rehearsal hard to end, to undo or to compare fairly."""

import ast
import gc
import logging
import os
import signal
import threading
import types
import warnings
from pathlib import Path

import pytest

from tests.support.notebook import compared_runs
from tfmagic.syntax.parsing import copy_of

pytestmark = pytest.mark.every_stack

STEP = "step = tf.function(lambda x: x + 1)\n"
SOLVER = """
import types
schedule = types.SimpleNamespace(rates=[])
def solve(target):
    guess = tf.zeros_like(target)
    while tf.norm(target - guess) > 0.01:
        schedule.rates.append(0.5 if schedule.rates else 0.0)
        guess += schedule.rates[-1] * (target - guess)
    return guess
"""
SOLVING = "solved = [solve(tf.fill((8,), float(n))) for n in range(1, 41)]"


def loop(body):
    return f"for i in range(5):\n    step(tf.ones(2))\n    {body}\n"


def test_a_loop_that_is_endless_as_a_graph_is_cancelled(notebook):
    notebook.run(SOLVER)

    report = notebook.compare(SOLVING, "--budget 1")

    assert "a loop that never ends" in report.skipped
    assert len(notebook["solved"]) == 40
    assert notebook.run("int(tf.function(lambda: tf.constant(3))())").value == 3


def test_an_interrupt_reaches_into_an_endless_graph(notebook, monkeypatch):
    from tfmagic.run.rehearsal.when_to_stop import RehearsalSupervisor

    def interrupt():
        about_to_run.wait(60)
        threading.Event().wait(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    about_to_run = threading.Event()
    monkeypatch.setattr(RehearsalSupervisor, "before_first_run", lambda *_: about_to_run.set())
    monkeypatch.setattr("tfmagic.run.snapshot.snapshot.user_threads", lambda _: ())
    notebook.run(SOLVER)
    threading.Thread(target=interrupt).start()

    report = notebook.compare(SOLVING, "--budget 100000", raises=True)

    assert report.skipped == "The rehearsal was interrupted, and undone."


def test_a_loop_that_nothing_could_stop_is_not_started_under_xla(notebook):
    notebook.run(
        f"{SOLVER}\nsolve = tf.function(solve, jit_compile=True)\ntf.config.run_functions_eagerly(True)"
    )

    assert "under XLA, which cannot be stopped" in notebook.compare(SOLVING).skipped


def test_loader_threads_that_are_stopped_end_the_rehearsal_and_do_nothing_later(notebook):
    notebook.run("""
        import subprocess, time
        is_keras_3 = hasattr(tf.keras.utils, "PyDataset")
        workers = dict(workers=2)
        loaded = []
        class Batches(tf.keras.utils.Sequence):
            def __len__(self):
                return 30
            def __getitem__(self, index):
                loaded.append(tf.config.functions_run_eagerly())
                if index >= 6:
                    subprocess.run(["true"])
                return np.ones((2, 2), "float32"), np.ones(2, "float32")
        batches = Batches(**workers) if is_keras_3 else Batches()
        model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
        model.compile("sgd", "mse")
    """)

    report = notebook.compare(
        "model.fit(batches, shuffle=False, verbose=0, **({} if is_keras_3 else workers))"
    )
    count = len(notebook["loaded"])
    notebook.run("time.sleep(0.2)")

    assert "started or signalled a process" in (report.skipped or report.runs[1].stopped)
    assert notebook["loaded"] == [False] * count


@pytest.mark.parametrize(
    ("setup", "body", "holds"),
    [
        ("import sys; seen = []\ndef note(): seen.append(1)", "getattr(sys.modules['__main__'], 'no' + 'te')()", "len(seen) == 5"),
        ("import contextvars; box = contextvars.ContextVar('box'); box.set([])", "box.get().append(i)", "len(box.get()) == 5"),
        ("import weakref\nclass K: n = 0\nk = K(); ref = weakref.ref(k)", "ref().n += 1", "k.n == 5"),
        ("from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(1); seen = []", "pool.submit(seen.append, i).result(); i == 4 and pool.shutdown()", "len(seen) == 5"),
        ("file = open('rows', 'w'); write = file.write", "write('x')", "file.close() or open('rows').read() == 'xxxxx'"),
        ("file = open('rows', 'wb', buffering=0); write = file.write", "write(b'x')", "file.close() or open('rows').read() == 'xxxxx'"),
        ("import csv; file = open('rows', 'w'); rows = csv.writer(file)", "rows.writerow([i])", "file.close() or open('rows').read().split() == list('01234')"),
        ("from matplotlib.figure import Figure; axes = Figure().subplots(2)", "line, = axes[0].plot([1]); line.set_ydata([2])", "len(axes[0].lines) == 5"),
        ("import matplotlib; colours = matplotlib.colormaps['gray']; left = reversed([0.0] * 6)", "colours(next(left))", "list(left) == [0]"),
        ("from tqdm import tqdm; bar = tqdm(total=9)", "bar.update()", "bar.n == 5 and not bar.close()"),
        ("box = {'unused': (n for n in range(3)), 'items': iter(range(9))}", "next(box['items'])", "(next(box['items']), next(box['unused'])) == (5, 0)"),
        ("items = iter(tf.data.Dataset.range(20).batch(2).prefetch(2)); next(items)", "next(items)", "next(items)[0] == 12"),
        ("import pandas as pd; table = pd.DataFrame({'a': [1, 2]}); wanted = [1]", "rows = table.query('a in @wanted')", "len(rows) == 1"),
    ],
)  # fmt: skip
def test_it_happens_once_and_is_still_compared(notebook, setup, body, holds):
    notebook.run(STEP + setup)

    report = notebook.compare(loop(body))

    assert [(run.steps, run.stopped, run.error) for run in compared_runs(report)] == [(5, None, None)] * 2, (
        report.skipped
    )
    assert notebook.run(holds).value


@pytest.mark.parametrize(
    ("setup", "body", "reason", "holds"),
    [
        ("import json; seen = []; json.held = lambda: seen.append(1)", "json.held()", "reached `seen`", "len(seen) == 5"),
        ("import json, queue; json.held = queue.Queue()", "json.held.put(i)", "handed work", "json.held.qsize() == 5"),
        ("import json, multiprocessing.pool as mp; json.held = mp.ThreadPool(1); seen = []", "json.held.apply(seen.append, [i])", "handed work", "json.held.close() or len(seen) == 5"),
        ("import json; json.held = None; data = tf.data.Dataset.range(9).cache('c'); items = iter(data); next(items)", "next(items)", "writing files", "[len(list(each)) for each in (items, data)] == [3, 9] and not tf.io.gfile.glob('c_*')"),
    ],
)  # fmt: skip
def test_it_happens_once_and_the_rehearsal_stops_there(notebook, setup, body, reason, holds):
    notebook.run(STEP + setup)

    report = notebook.compare(loop(body))

    assert reason in report.runs[1].stopped
    assert notebook.run(holds).value
    notebook.run("del json.held")


def test_a_log_that_the_cell_sets_up_gets_later_lines(notebook, monkeypatch):
    # The real run would close pytest's own handlers.
    monkeypatch.setattr(logging, "_handlerList", [])
    notebook.run(STEP + "import logging.config")

    notebook.compare(
        "logging.config.dictConfig({'version': 1, 'disable_existing_loggers': False, 'loggers': {'kept': {'handlers': ['file']}},"
        " 'handlers': {'file': {'class': 'logging.FileHandler', 'filename': 'log', 'mode': 'w'}}})\n"
        + loop("logging.getLogger('kept').error(i)")
    )
    logging.getLogger("kept").error("later")
    logging.getLogger("kept").handlers.pop().close()

    assert Path("log").read_text().split() == [*"01234", "later"]


def test_a_warning_that_is_shown_once_stays_shown_once(notebook, monkeypatch):
    # IPython forgets the warnings of the notebook's own code before each cell.
    monkeypatch.setattr("json.warn", lambda: warnings.warn("once only", stacklevel=1), raising=False)
    notebook.run(f"{STEP}import json")
    notebook.compare(loop("pass"))

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        notebook.compare(loop("json.warn()"))
        notebook.run("json.warn()")

    assert [str(each.message) for each in shown].count("once only") == 1


@pytest.mark.parametrize(
    "source",
    [
        "import functools\n@functools.lru_cache\ndef load(n):\n    time.sleep(0.02)\n    return n\nitems = lambda: (tf.constant(load(n)) for n in range(12))",
        "data = tf.data.Dataset.range(12).map(lambda n: tf.numpy_function(lambda n: time.sleep(0.02) or n, [n], tf.int64)).cache()\nitems = lambda: data",
    ],
    ids=["lru_cache", "Dataset.cache"],
)
def test_a_cache_that_the_real_run_filled_does_not_decide_the_race(notebook, source):
    notebook.run(
        f"import time\n{source}\n@tf.function\ndef step(x):\n    time.sleep(0.005)\n    return tf.reshape(x, [1])"
    )

    report = notebook.compare("for item in items():\n    step(item)")

    assert [(run.mode, run.real) for run in report.runs] == [
        ("graph", True),
        ("eager", False),
        ("graph", False),
    ]
    assert report.comparisons[0].faster != "eager"


def test_generated_code_with_hundreds_of_branches(notebook):
    branches = "".join(f"    elif i == {n}:\n        found = {n}\n" for n in range(1, 400))
    notebook.run(STEP)

    report = notebook.compare(
        f"{loop('if i == 0: pass')}{branches}def total(x):\n    return {' + '.join('x' * 400)}"
    )

    assert ([run.steps for run in compared_runs(report)], notebook["found"]) == ([5, 5], 4)


def test_the_trees_that_a_traceback_parsed_are_not_copied_with_a_cell(notebook):
    notebook.attempt("tf.zeros(2) + tf.zeros(3)")
    tree = ast.parse("total = a + b")

    sum_before, sum_after = (each.body[0].value for each in (tree, copy_of(tree)))

    assert sum_after.left is not sum_before.left
    assert sum_after.left.ctx is sum_before.left.ctx and sum_after.op is sum_before.op


def test_a_model_whose_fit_was_cut_short_is_compared_later(notebook):
    notebook.run("""
        x = np.ones((8, 2), "float32")
        model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        history = model.fit(x, x, verbose=0)
    """)
    cell = "model.fit(x, x, batch_size=4, epochs=3, validation_data=(x, x), verbose=0), history.history"

    reports = notebook.compare(cell, "--steps 3"), notebook.compare(cell)

    assert [[run.steps for run in compared_runs(report)] for report in reports] == [[3, 3], [6, 6]]


def test_no_message_reaches_the_front_end_and_a_request_ends_the_rehearsal(notebook, monkeypatch):
    sent = []
    session = types.SimpleNamespace(send=lambda _, message: sent.append(message["header"]["msg_type"]))
    notebook.run(f"{STEP}import json")
    monkeypatch.setattr(notebook.shell, "kernel", types.SimpleNamespace(session=session), raising=False)
    monkeypatch.setattr(
        "json.tell", lambda kind: session.send(None, {"header": {"msg_type": kind}}), raising=False
    )

    report = notebook.compare(loop("json.tell('comm_msg')") + "json.tell('colab_request')")

    assert sent == ["comm_msg"] * 5 + ["colab_request"]
    assert (report.runs[1].steps, report.runs[1].stopped) == (
        5,
        "it would have sent a request to the browser",
    )


@pytest.mark.every_stack
def test_a_rehearsal_leaves_no_graph_behind_its_custom_gradients(notebook):
    def graphs():
        gc.collect()
        found = (each for each in gc.get_objects() if type(each).__name__ == "FuncGraph")
        return sum(getattr(each, "name", None) == "clip" for each in found)

    cell = """
        @tf.function
        def clip(x, rate):
            return tf.custom_gradient(lambda x: (x, lambda up: tf.sign(up)))(x * rate)

        out = [clip(tf.ones(3), 0.5 * i) for i in range(8)]
    """
    assert notebook.magic("tffix --budget 120", cell).fix.status == "verified"
    assert graphs() == 8


def test_a_graph_that_raises_does_not_end_the_rehearsal(notebook):
    report = notebook.compare("""
        def total(batches):
            return tf.reduce_sum(next(batches))

        for _ in range(3):
            batches = iter(tf.data.Dataset.range(4).filter(lambda n: True))
            try:
                while True:
                    total(batches)
            except (StopIteration, tf.errors.OutOfRangeError):
                pass
    """)

    assert [(run.mode, run.complete) for run in compared_runs(report)] == [("eager", True), ("graph", True)]


def test_a_tflite_interpreter_from_an_earlier_cell_still_runs(notebook):
    notebook.run("""
        module = tf.Module()
        module.double = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec([1])])
        converter = tf.lite.TFLiteConverter.from_concrete_functions([module.double.get_concrete_function()], module)
        interpreter = tf.lite.Interpreter(model_content=converter.convert())
        interpreter.allocate_tensors()
        given, answer = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    """)

    report = notebook.compare("""
        for number in range(5):
            interpreter.set_tensor(given, module.double([float(number)]))
            interpreter.invoke()
    """)

    assert "`interpreter`, an object of `tensorflow`" in report.skipped
    assert notebook.run("interpreter.invoke()\ninterpreter.get_tensor(answer).tolist()").value == [16.0]


def test_an_array_can_be_resized_in_place(notebook):
    notebook.run("values = np.arange(4.0)\nstep = tf.function(tf.reduce_sum)")

    report = notebook.compare("values.resize(6)\nfor _ in range(5):\n    step(values)")

    assert notebook["values"].tolist() == [0, 1, 2, 3, 0, 0]
    assert "resize an array in place" in report.skipped
