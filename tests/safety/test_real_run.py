"""The snapshot changes nothing about the real run, and takes little memory from it."""

import errno
import weakref

import pytest

from tests.support.notebook import compared_runs
from tfmagic.run.rehearsal.rehearser import Rehearser

STEP = "step = tf.function(lambda x: x + 1)\n"
LOOP = "for i in range(5):\n    step(tf.ones(2))\n"
CUT_SHORT = "if tf.config.functions_run_eagerly():\n    raise ValueError\n"


def test_large_data_is_rewound_from_disk(notebook, monkeypatch):
    held, original = [], Rehearser.real_run_ended
    monkeypatch.setattr(
        Rehearser,
        "real_run_ended",
        lambda *args: held.append(args[0]._snapshot.held_bytes()) or original(*args),
    )
    notebook.run(f"{STEP}counts = np.zeros((3, 5_000_000)); weights = tf.Variable(tf.zeros(30_000_000))")

    report = notebook.compare(
        "for i in range(3):\n    counts[:, -1] += 1\n    weights[-1].assign(i)\n    step(counts[:, -1] + weights[-1])"
    )

    assert report.comparisons[0].agreement.status == "agree"
    assert (notebook["counts"].sum(), float(notebook["weights"][-1])) == (9, 2)
    assert held[0] < 1_000_000


@pytest.mark.parametrize("let_go", ["del raw", "raw = raw[:1].copy()"])
def test_an_array_that_the_cell_lets_go_of_is_freed_at_once(notebook, let_go):
    notebook.run(f"{STEP}raw = np.arange(5_000_000.0)")
    reference, seen = weakref.ref(notebook["raw"]), []
    notebook["np"].look = lambda: seen.append(reference() is None)

    try:
        report = notebook.compare(f"last = step(raw[-3:].copy())\n{let_go}\nnp.look()\n{LOOP}")
    finally:
        del notebook["np"].look

    assert seen[0]
    assert report.comparisons[0].agreement.status == "agree"


@pytest.mark.parametrize(
    ("let_go", "reason"),
    [("del data", "keep the old `data` alive"), ("data.clear(); time.sleep(0.5)", "could free")],
)
def test_the_snapshot_gives_way_where_it_would_keep_much_alive(notebook, let_go, reason):
    notebook.run(f"{STEP}import time\ndata = {{'raw': np.zeros(40_000_000)}}")

    assert reason in notebook.compare(f"len(data)\n{let_go}\n{LOOP}").skipped


@pytest.mark.every_stack
def test_a_method_can_resize_an_array_in_place(notebook):
    notebook.run(f"""{STEP}
class Recorder:
    def __init__(self):
        self.values = np.zeros(1)
    def add(self):
        self.values.resize(len(self.values) + 1)
recorder = Recorder()""")

    notebook.compare(f"{LOOP}    recorder.add()")

    assert len(notebook["recorder"].values) == 6


@pytest.mark.parametrize("holder", ["look_up", "Table.cached"])
def test_a_bounded_cache_keeps_the_real_runs_values(notebook, holder):
    notebook.run(f"""{STEP}import functools
@functools.lru_cache(maxsize=2)
def look_up(key):
    return tf.config.functions_run_eagerly()
class Table:
    cached = look_up""")

    report = notebook.compare(f"{LOOP}    {holder}(i)")

    assert report.comparisons
    assert notebook.run("look_up(3), look_up(4), look_up.cache_info()[:2]").value == (False, False, (2, 5))


@pytest.mark.parametrize(
    ("change", "change_back", "read"),
    [
        ("np.set_printoptions(precision=1)", "np.set_printoptions(precision=8)", "np.get_printoptions()['precision']"),
        ("pd.set_option('display.max_rows', 3)", "pd.reset_option('display.max_rows')", "pd.get_option('display.max_rows')"),
        ("pd.DataFrame.marked = True", "del pd.DataFrame.marked", "hasattr(pd.DataFrame, 'marked')"),
        ("usual, os.path.curdir = os.path.curdir, 'x'", "os.path.curdir = usual", "os.path.curdir"),
        ("usual = sys.getswitchinterval(); sys.setswitchinterval(0.05)", "sys.setswitchinterval(usual)", "round(sys.getswitchinterval(), 5)"),
    ],
)  # fmt: skip
def test_a_setting_is_not_left_as_it_was_in_the_middle_of_the_cell(notebook, change, change_back, read):
    before = notebook.run(f"{STEP}import os, sys, pandas as pd\n{read}").value

    notebook.compare(f"{LOOP}{change}\n{CUT_SHORT}{change_back}")

    assert notebook.run(read).value == before


def test_no_hook_of_the_users_runs(notebook):
    notebook.run(f"""{STEP}
class Settings:
    def __getattribute__(self, name):
        raise SystemExit(name)
class Job:
    settings = Settings()
job, settings = Job(), [Settings()]""")

    report = notebook.compare(f"{LOOP}    job, settings")

    assert [run.steps for run in compared_runs(report)] == [5, 5], report.skipped


@pytest.mark.every_stack
def test_variables_of_a_graph_do_not_trouble_the_snapshot(notebook):
    notebook.run(
        f"{STEP}with tf.Graph().as_default():\n    old = [tf.Variable(1.0), tf.compat.v1.Variable(1.0)]"
    )

    report = notebook.compare(f"{LOOP}    old")

    assert [run.steps for run in compared_runs(report)] == [5, 5], report.skipped


def test_a_full_scratch_folder_skips_the_rehearsal(notebook, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    notebook.run("scale = tf.function(lambda x, rate: tf.nn.softmax(x * rate))")
    monkeypatch.setattr("tfmagic.run.rehearsal.scratch._is_saving_a_model", full)

    fix = notebook.magic("tffix", "np.save('a', 1)\nfor i in range(25):\n    scale(tf.ones(2), 0.9**i)").fix

    assert fix.status == "untested"
    assert "temporary files is full" in fix.summary


@pytest.mark.every_stack
def test_a_precision_that_only_a_rehearsal_sets_does_not_stay(notebook):
    notebook["is_later"] = False
    notebook.run(
        "if is_later:\n    tf.keras.mixed_precision.set_global_policy('mixed_bfloat16')\ny = tf.ones(2) + 1"
    )
    notebook.run("is_later = True")

    assert notebook.compare("y = tf.ones(2) * 2", "--with 2").verdict.startswith("The same results")
    assert notebook.run("keras.layers.Dense(1).compute_dtype").value == "float32"
