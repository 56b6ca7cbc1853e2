"""What an installed library does happens once, and the libraries that Colab has can be rehearsed."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.notebook import compared_runs
from tfmagic.probe.source.locator import is_user_file

STEP = "step = tf.function(lambda x: x + 1)\n"
LOOP = "for i in range(5):\n    step(tf.ones(2))\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a module down as `pip install --target` does, beside the user's own files."""
    folder = tmp_path / "libraries"

    def install(name, code):
        (folder / f"{name}-1.0.dist-info").mkdir(parents=True)
        (folder / f"{name}-1.0.dist-info/RECORD").write_text(f"{name}.py,,\n")
        (folder / f"{name}.py").write_text(textwrap.dedent(code))
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]
        return folder / f"{name}.py"

    return install


def test_a_library_is_known_by_its_metadata(install):
    library = install("tracker", "")
    (own := library.with_name("utils.py")).write_text("")

    assert (is_user_file(str(library)), is_user_file(str(own))) == (False, True)


@pytest.mark.every_stack
@pytest.mark.parametrize("where", ["import tracker", "from tracker import log"])
@pytest.mark.parametrize(
    "code",
    [
        "rows = []\ndef log(n): rows.append(n)\ncount = lambda: len(rows)",
        "total = 0\ndef log(n):\n    global total\n    total += 1\ncount = lambda: total",
        "class Run:\n    total = 0\ndef log(n): Run.total += 1\ncount = lambda: Run.total",
        "file = open('rows', 'w')\ndef log(n): print(n, file=file, flush=True)\ncount = lambda: len(open('rows').readlines())",
    ],
    ids=["list", "global", "class", "open file"],
)
def test_a_librarys_python_state_is_undone(notebook, install, code, where):
    install("tracker", code)
    notebook.run(STEP + where)

    report = notebook.compare(f"{LOOP}    {'tracker.' * (where == 'import tracker')}log(i)")

    assert [(run.steps, run.error) for run in compared_runs(report)] == [(5, None)] * 2, report.skipped
    assert sys.modules["tracker"].count() == 5


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('create table t (a)')\ndef log(n): db.execute('insert into t values (1)')\ncount = lambda: len(db.execute('select * from t').fetchall())", "called tracker"),
        ("import os\nfile = os.open('rows', os.O_WRONLY | os.O_CREAT)\ndef log(n): os.write(file, b'x')\ncount = lambda: os.path.getsize('rows')", "changed a file"),
        ("import threading\nrows, done = [], threading.Event()\nlog = lambda n: rows.append(n)\nthreading.Thread(target=lambda: done.wait(60)).start()\ncount = lambda: done.set() or len(rows)", "tracker is at work on a thread"),
    ],
    ids=["connection", "descriptor", "thread"],
)  # fmt: skip
def test_a_rehearsal_does_not_reach_what_a_library_cannot_take_back(notebook, install, code, reason):
    install("tracker", code)
    notebook.run(STEP + "import tracker")

    report = notebook.compare(f"{LOOP}    tracker.log(i)")

    assert sys.modules["tracker"].count() == 5
    assert reason in (report.skipped or report.runs[1].stopped)


@pytest.mark.parametrize(
    ("setup", "call"),
    [("", "import duckdb; duckdb.execute"), ("from duckdb import execute", "execute"), ("def run(sql):\n    import duckdb\n    duckdb.sql(sql)", "run")],
)  # fmt: skip
def test_an_unknown_librarys_native_code_is_not_run(notebook, setup, call):
    duckdb = pytest.importorskip("duckdb")
    duckdb.execute("create or replace table runs (step int)")
    notebook.run(STEP + setup)

    report = notebook.compare(f"{LOOP}{call}('insert into runs values (1)')")

    assert duckdb.sql("select count(*) from runs").fetchall() == [(1,)]
    assert (report.runs[1].steps, "duckdb" in report.runs[1].stopped) == (5, True)


@pytest.mark.parametrize(
    ("save", "is_rehearsed"), [("write_csv", True), ("lazy().sink_csv", False)], ids=["guarded", "unguarded"]
)
@pytest.mark.parametrize("path", ["history.csv", "../elsewhere.csv"])
def test_a_file_that_native_code_writes_is_not_written_again(notebook, save, is_rehearsed, path):
    pytest.importorskip("polars")
    notebook.run(f"{STEP}import polars as pl\nwriter = tf.summary.create_file_writer('logs')")
    cell = (
        f"{LOOP}with writer.as_default():\n    tf.summary.write('a', 1, 0)\nwriter.flush()\nnp.save('a', 1)\n"
    )

    report = notebook.compare(
        f"{cell}pl.DataFrame({{'eager': [tf.config.functions_run_eagerly()]}}).{save}({path!r})"
    )

    assert Path(path).read_text().split() == ["eager", "false"]
    assert bool(report.comparisons) == is_rehearsed, report.skipped
    assert is_rehearsed or report.skipped.endswith(f"`{Path(path).name}` again, through polars.")


def test_the_real_run_finds_a_librarys_classes_as_they_are(notebook):
    cv2 = pytest.importorskip("cv2")
    notebook.run(f"{STEP}import cv2")
    report = notebook.compare(f"kind = cv2.VideoWriter\ncode = kind.fourcc(*'mp4v')\n{LOOP}")

    assert (notebook["kind"], report.runs[1].error) == (cv2.VideoWriter, None)


# What an earlier cell has done, and what the cell then does on each pass.
AS_PEOPLE_USE_IT = {
    "tensorflow": ("", "tf.math.reduce_std(rows)"),
    "keras": ("layer = keras.layers.Dense(2)", "layer(rows)"),
    "tf_keras": ("import tf_keras", "tf_keras.utils.to_categorical([0, 1])"),
    "tensorboard": ("writer = tf.summary.create_file_writer('logs')", "with writer.as_default(): tf.summary.scalar('loss', 1.0, i)"),
    "numpy": ("", "np.linalg.svd(rows)"),
    "pandas": ("import pandas as pd; table = pd.DataFrame(rows).assign(kind=pd.Categorical(list('aabb')))", "table.groupby('kind', observed=True).mean().to_csv('means.csv')"),
    "protobuf": ("from google.protobuf import json_format", "json_format.MessageToJson(tf.train.Example())"),
    "ipython": ("from IPython.display import clear_output, display", "clear_output(wait=True); display(i)"),
    "ipykernel": ("import ipykernel", "ipykernel.__version__"),
    "ipywidgets": ("import ipywidgets", "ipywidgets.IntProgress().value = i"),
    "widgetsnbextension": ("import widgetsnbextension", "widgetsnbextension.__version__"),
    "plotly": ("import plotly.graph_objects as go", "go.Figure(go.Scatter(y=rows[0]))"),
    "traitlets": ("import traitlets\nclass Settings(traitlets.HasTraits):\n    epoch = traitlets.Int()\nsettings = Settings()", "settings.epoch = i"),
    "jupyter_client": ("import jupyter_client", "jupyter_client.__version__"),
    "notebook": ("import notebook", "notebook.__version__"),
    "Jinja2": ("import jinja2", "jinja2.Template('{{ i }}').render(i=i)"),
    "psutil": ("import psutil", "psutil.Process().memory_info()"),
    "rich": ("import rich", "rich.print({'epoch': i})"),
    "wrapt": ("import wrapt\nlogged = wrapt.decorator(lambda f, _, args, kwargs: f(*args))(lambda x: x)", "logged(i)"),
    "setuptools": ("from setuptools import find_packages", "find_packages()"),
    "scipy": ("from scipy import ndimage, sparse, stats; links = sparse.csr_matrix(rows)", "ndimage.rotate(rows, 9), stats.norm.cdf(rows), links @ rows.T"),
    "scikit-learn": ("from sklearn.metrics import f1_score; from sklearn.preprocessing import StandardScaler; from sklearn.ensemble import RandomForestClassifier; forest = RandomForestClassifier(2).fit(rows, [0, 1, 0, 1]); scaler = StandardScaler()", "f1_score([0, 1, 0, 1], forest.predict(scaler.fit_transform(rows)))"),
    "matplotlib": ("import matplotlib.pyplot as plt", "plt.plot(rows); plt.close()"),
    "seaborn": ("import seaborn as sns, matplotlib.pyplot as plt", "i or (sns.heatmap(rows), plt.close())"),
    "pillow": ("from PIL import Image; photo = Image.new('L', (8, 8))", "small = photo.resize((4, 4)); small.save('small.png'); np.asarray(Image.open('small.png'))"),
    "opencv-python-headless": ("import cv2", "cv2.imwrite('small.png', cv2.resize(rows, (8, 8)).astype('uint8')); cv2.imread('small.png')"),
    "h5py": ("import h5py", "with h5py.File('rows.h5', 'w') as file: file['rows'] = rows"),
    "tqdm": ("from tqdm.auto import tqdm", "list(tqdm(rows))"),
    "pyarrow": ("import pyarrow as pa, pyarrow.parquet as pq; table = pa.table({'a': rows[0]})", "pq.write_table(table, 'a.parquet'); pq.read_table('a.parquet')"),
    "polars": ("import polars as pl; table = pl.DataFrame(rows)", "table.select(pl.all().mean()).to_numpy()"),
    "duckdb": ("import duckdb; duckdb.execute('create or replace table runs (step int)')", "i < 4 or duckdb.execute('insert into runs values (?)', [i])"),
    "jax": ("import jax, jax.numpy as jnp; double = jax.jit(lambda x: 2 * x)", "double(jnp.asarray(rows))"),
    "jaxlib": ("import jax; key = jax.random.key(0)", "jax.random.normal(key)"),
    "gymnasium": ("import gymnasium as gym; env = gym.make('CartPole-v1'); env.reset(seed=0)", "env.step(env.action_space.sample())"),
    "openai": ("import openai", "i < 4 or openai.OpenAI(api_key='none', base_url='http://127.0.0.1:9')"),
}  # fmt: skip


def test_every_package_of_colabs_has_a_cell():
    pinned = re.findall(r"^([\w-]+)==", (Path(__file__).parents[1] / "stacks/colab.txt").read_text(), re.M)

    assert sorted(pinned) == sorted(AS_PEOPLE_USE_IT)


@pytest.mark.one_stack
@pytest.mark.parametrize("package", AS_PEOPLE_USE_IT)
def test_a_cell_that_uses_a_package_of_colabs_is_compared(notebook, package):
    from importlib import metadata

    if not any(metadata.distributions(name=package)):
        pytest.skip(f"{package} is not on this stack")
    setup, use = AS_PEOPLE_USE_IT[package]
    notebook.run(f"{STEP}rows = np.arange(12, dtype='float32').reshape(4, 3)\n{setup}")

    report = notebook.compare(f"{LOOP}    {use}")

    assert report.comparisons, report.skipped
    assert (report.runs[1].steps, report.runs[1].error) == (5, None), report.runs[1].stopped
