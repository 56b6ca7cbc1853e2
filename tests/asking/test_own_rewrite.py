"""`--with`: the user's own rewrite, against the cell that it replaces."""

import pytest

from tests.command import shell

SETUP = "x = tf.reshape(tf.range(6000.0), (1500, 4))\nseen = []"
SLOW = "rows = []\nfor row in x:\n    rows.append(float(tf.reduce_sum(row * row + 1)))\nseen.append(len(rows))\nprint(rows[-1])"
QUICK = "rows = tf.reduce_sum(x * x + 1, 1).numpy().tolist()\nseen.append(len(rows))\nprint(rows[-1])"


@pytest.fixture
def after_the_slow_cell(notebook):
    notebook.run(SETUP)
    notebook.run(SLOW)
    return notebook


def test_a_right_rewrite_is_verified_and_only_it_runs_for_real(after_the_slow_cell):
    report = after_the_slow_cell.compare(QUICK, "--with last")

    assert report.fix.status == "verified", report.verdict
    assert report.verdict.startswith("The same results as In [3], and ")
    assert report.fix.speedup > 1
    assert after_the_slow_cell["seen"] == [1500, 1500]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (".tolist()", ".tolist()\nrows[700] *= 1.01", "rows"),
        (".numpy().tolist()", ".numpy()", "rows"),
        ("print(rows[-1])", "print(rows[0])", "prints"),
        ("seen.append(len(rows))\n", "", "seen"),
        ("x * x", "x * y", "NameError"),
    ],
)
def test_a_wrong_rewrite_is_told_where_it_differs(after_the_slow_cell, old, new, named):
    report = after_the_slow_cell.compare(QUICK.replace(old, new), "--with 3", raises=named == "NameError")

    assert (report.fix.status, report.fix.speedup) == ("rejected", None)
    assert named in report.verdict


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("y = 1.7e9 + np.arange(9.0)\ntf.ones(1);", "y = 1.7e9 + np.arange(9.0) + 3600\ntf.ones(1);"),
        ("y = 2021 + np.arange(9.0) / 7", "y = 2021 + np.arange(9.0) / 6"),
    ],
)
def test_a_small_change_in_double_precision_is_no_rounding(notebook, old, new):
    notebook.run(old)

    assert notebook.compare(new, "--with last").verdict.startswith("It changes the results. In the end, `y`")


@pytest.mark.every_stack
@pytest.mark.parametrize("verbose", [1, 2])
def test_the_figures_that_keras_prints_are_compared(notebook, verbose):
    notebook.run(
        "model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])\nmodel.compile('sgd', 'mse')"
    )
    cell = "model.evaluate(np.ones((4, 1)), np.full(4, {}), verbose={});\nmodel.reset_metrics()"
    notebook.run(cell.format(5.0, verbose))

    assert "what the cell prints" in notebook.compare(cell.format(9.0, verbose), "--with last").verdict


def test_a_slower_rewrite_is_not_verified(notebook):
    notebook.run(SETUP)
    notebook.profile(QUICK)
    report = notebook.compare(SLOW, "--with last")

    assert report.fix.status == "rejected"
    assert report.verdict.startswith("The same results. ")


def test_last_passes_over_an_earlier_try_and_over_cells_that_do_no_work(after_the_slow_cell):
    after_the_slow_cell.compare("rows = undefined", "--with last", raises=True)
    after_the_slow_cell.run("import tfmagic\n%config TFMagics.budget = 20")

    assert "In [3]" in after_the_slow_cell.compare(QUICK, "--with last").verdict


@pytest.mark.parametrize(
    ("flags", "said"),
    [("--with 99", "no cell `In [99]`"), ("--with x", "the number"), ("--with 3 --steps 5", "--steps")],
)
def test_a_cell_that_cannot_be_named_is_refused_before_anything_runs(after_the_slow_cell, flags, said):
    ran = after_the_slow_cell.attempt(f"%%tfcompare {flags}\n{QUICK}")

    assert said in ran.output
    assert after_the_slow_cell["seen"] == [1500]


@pytest.mark.one_stack
@pytest.mark.parametrize(("new", "status"), [(QUICK, 0), (QUICK.replace("+ 1", "+ 100000"), 3)])
def test_the_command_tells_by_its_status(tmp_path, new, status):
    for name, body in {"old.py": SLOW, "new.py": new}.items():
        text = (
            f"import tensorflow as tf\n{SETUP}\n{body}\nwith open('log', 'a') as log:\n    log.write('x')\n"
        )
        shell.write_script(tmp_path / name, text)
    done = shell.run(tmp_path, "--with", "old.py", "new.py")

    assert done.returncode == status, done.stderr
    assert ("The same results as old.py" in done.stderr) == (status == 0)
    assert (tmp_path / "log").read_text() == "x"
