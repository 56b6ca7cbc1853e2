"""A rehearsal changes no file, starts no process or thread, and opens no connection."""

import socket
import threading
from pathlib import Path

import pytest

from tests.support.notebook import compared_runs

pytestmark = pytest.mark.every_stack

SETUP = """
import os, pathlib, pickle, shutil, subprocess, tempfile
import h5py, pandas as pd

@tf.function
def step(x):
    return x + 1

def run_number():
    return "rehearsed" if tf.config.functions_run_eagerly() else "real"

os.mkdir("kept")
for name in ("real", "rehearsed"):
    pathlib.Path("kept", name).write_text("old")
variable = tf.Variable(1.0)
"""
LOOP = "for _ in range(5):\n    step(tf.ones(2))\n"


def files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def touched_by_the_rehearsal():
    return {name: data for name, data in files().items() if "rehearsed" in name} != {"kept/rehearsed": b"old"}


GO_ON = [
    "open(name, 'w').close()",
    "open('kept/' + name, 'a').write('new')",
    "pathlib.Path('kept', name).write_text('new')",
    "np.save(name, np.ones(2)); np.load(name + '.npy')",
    "np.ones(2).tofile(name)",
    "np.savetxt(name, [1]); np.loadtxt(name)",
    "np.savez(name, a=np.ones(2))",
    "pd.DataFrame({'a': [1]}).to_csv(name)",
    "pickle.dump(1, open(name, 'wb'))",
    "h5py.File(name, 'w').close()",
    "os.makedirs(name + '/inner')",
    "os.remove('kept/' + name)",
    "pathlib.Path('kept', name).unlink()",
    "shutil.copyfile('kept/real', name)",
    "tempfile.TemporaryDirectory().cleanup(); tempfile.NamedTemporaryFile().close()",
    "tf.io.gfile.makedirs(name)",
    "tf.io.gfile.remove('kept/' + name)",
    "writer = tf.summary.create_file_writer(name)",
    "list(tf.data.Dataset.range(3).cache(name))",
    "!touch {name}",
    "tf.io.write_file(name, 'new')",
    "tf.io.gfile.GFile(name, 'w').write('new')",
    "tf.io.gfile.rename('kept/' + name, name)",
    "with tf.io.TFRecordWriter(name, 'GZIP') as records: records.write(b'new'); records.flush()",
    "tf.train.Checkpoint(v=variable).save(name)",
    "tf.saved_model.save(tf.train.Checkpoint(v=variable), 'saved'); tf.saved_model.load('saved')",
    "shutil.rmtree(os.makedirs((folder := tempfile.mkdtemp()) + '/a/b') or folder)",
    "os.rename('kept/' + name, name); assert open(name).read() == 'old'",
    "shutil.move('kept/' + name, name)",
    "os.close(os.open(name, os.O_CREAT))",
    "os.makedirs(name); open(name + '/a', 'w').close(); assert os.listdir(name) == ['a']",
    "tf.io.TFRecordWriter(name).close(); list(tf.data.TFRecordDataset(name))",
    "tf.io.write_file(name, 'new'); assert tf.io.read_file(name) == 'new'",
    "point = tf.train.Checkpoint(v=variable); point.restore(tf.train.CheckpointManager(point, name, 1).save()).assert_consumed()",
    "model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(1)]); model.save(name + '.keras'); tf.keras.models.load_model(name + '.keras')",
]
STOP = [
    "os.truncate('kept/' + name, 0)",
    "os.symlink('kept', name)",
    "os.system('touch ' + name)",
    "subprocess.run(['touch', name])",
    "import sqlite3; sqlite3.connect(name).execute('create table t (a)')",
    "import ctypes; ctypes.CDLL(None).creat(name.encode(), 0o600)",
    "tf.print('new', output_stream='file://' + name)",
    "import threading; thread = threading.Thread(target=lambda: open(name, 'w').close()); thread.start(); thread.join()",
]


@pytest.mark.parametrize("action", GO_ON)
def test_common_writes_go_to_scratch_and_the_steps_after_them_are_compared(notebook, action):
    notebook.run(SETUP)

    report = notebook.compare(f"name = run_number()\n{action}\n{LOOP}")

    assert [(run.steps, run.error) for run in compared_runs(report)] == [(5, None), (5, None)], report.skipped
    assert not touched_by_the_rehearsal()


@pytest.mark.parametrize("action", STOP)
def test_a_rehearsal_stops_before_any_other_effect(notebook, action):
    notebook.run(SETUP)

    report = notebook.compare(f"name = run_number()\n{LOOP}try:\n    {action}\nexcept Exception:\n    raise")

    assert report.runs[1].steps == 5
    assert report.runs[1].stopped.startswith("it would have")
    assert not touched_by_the_rehearsal()


def test_no_connection_is_opened(notebook):
    with socket.create_server(("127.0.0.1", 0)) as server:
        notebook.run(f"{SETUP}\nimport socket\naddress = {server.getsockname()}")

        report = notebook.compare(f"{LOOP}socket.create_connection(address).close()")

        server.accept()[0].close()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert report.runs[1].stopped == "it would have opened a connection"


def test_an_earlier_cells_log_file_is_written_once_and_stays_open(notebook):
    notebook.run(f"{SETUP}\nlog = open('log.txt', 'w')")

    report = notebook.compare("for i in range(5):\n    print(i, file=log)\n    step(tf.ones(2))")
    notebook.run("log.write('end'); log.close()")

    assert report.runs[1].steps == 5
    assert Path("log.txt").read_text() == "0\n1\n2\n3\n4\nend"


@pytest.mark.parametrize("flags", ["", "--steps 5"])
def test_an_earlier_cells_summary_writer_gets_each_summary_once(notebook, flags):
    notebook.run("""
        writer = tf.summary.create_file_writer("logs")
        @tf.function
        def log(step):
            with writer.as_default():
                tf.summary.scalar("loss", 1.0, step=step)
    """)

    cell = "for step in tf.range(5, dtype=tf.int64):\n    log(step)\nif tf.config.functions_run_eagerly():\n    writer.close()"
    report = notebook.compare(cell, flags)
    notebook.run("log(tf.constant(5, tf.int64)); writer.close()")

    (events,) = Path("logs").iterdir()
    records = notebook["tf"].compat.v1.train.summary_iterator(str(events))
    assert [each.step for each in records if each.summary.value] == list(range(6))
    assert report.runs[1].steps == 5


@pytest.mark.parametrize(
    ("setup", "use", "named", "holds"),
    [
        ("source = (n for n in range(99))", "next(source)", "`source`, a generator", "next(source) == 5"),
        ("import types; box = types.SimpleNamespace(source=iter({1: 1}.keys()))", "next(box.source, 0)", "that `box` holds", "True"),
        ("import sqlite3; db = sqlite3.connect(':memory:'); db.execute('create table t (a)')", "db.execute('insert into t values (1)')", "`db`, an object of `sqlite3`", "len(db.execute('select * from t').fetchall()) == 5"),
        ("big = np.memmap('big', 'uint8', 'w+', shape=4)", "big += 1", "memory-mapped", "big[0] == 5"),
        ("lines = open('kept/real')", "lines.read(1)", "`lines`, an open file", "lines.tell() == 3"),
        ("import queue; jobs = queue.Queue()", "jobs.put(1)", "`jobs`", "jobs.qsize() == 5"),
        ("box = ((n for n in range(99)),)", "next(box[0])", "`box` holds a generator", "next(box[0]) == 5"),
        ("source = iter(tf.data.Dataset.from_generator(lambda: range(99), output_signature=tf.TensorSpec((), tf.int32)))", "next(source)", "`source`, a tf.data iterator", "next(source) == 5"),
        ("records = tf.io.TFRecordWriter('records')", "records.write(b'x')", "`records`", "records.close() or len(list(tf.data.TFRecordDataset('records'))) == 5"),
    ],
)  # fmt: skip
def test_what_cannot_be_rewound_is_named_and_left_alone(notebook, setup, use, named, holds):
    notebook.run(f"{SETUP}\n{setup}")

    report = notebook.compare(f"for _ in range(5):\n    {use}\n    step(tf.ones(2))")

    assert len(report.runs) == 1
    assert named in report.skipped
    assert notebook.run(holds).value


def test_what_the_cell_cannot_reach_or_first_replaces_does_not_matter(notebook):
    notebook.run(f"{SETUP}\nelsewhere = [(n for n in range(9))]\nsource = [(n for n in range(9))]")

    report = notebook.compare("source = [(n for n in range(5))]\nfor _ in source[0]:\n    step(tf.ones(2))")

    assert report.runs[1].steps == 5


@pytest.mark.parametrize(("cell_uses", "is_rehearsed"), [("len(collected)", False), ("pass", True)])
def test_a_users_thread_keeps_its_data(notebook, cell_uses, is_rehearsed):
    notebook["done"] = threading.Event()
    notebook.run(f"""{SETUP}
import threading
collected, count = [], 0
def collect():
    global count
    while not done.wait(0.001):
        collected.append(count)
        count += 1
thread = threading.Thread(target=collect, name="collector")
thread.start()""")

    try:
        report = notebook.compare(f"{cell_uses}\n{LOOP}")
    finally:
        notebook.run("done.set(); thread.join()")

    assert notebook["collected"] == list(range(notebook["count"]))
    assert (len(compared_runs(report)) == 2) if is_rehearsed else ("'collector'" in report.skipped)


def test_the_finalizer_of_a_rehearsals_object_deletes_no_real_file(notebook):
    notebook.run(f"""{SETUP}
class Cache:
    def __init__(self):
        open("cache.bin", "w").close()
        self.cycle = self
    def __del__(self, remove=lambda: os.remove("cache.bin")):
        remove()""")

    report = notebook.compare(f"cache = Cache()\n{LOOP}")
    notebook.run("import gc; gc.collect()")

    assert report.runs[1].steps == 5
    assert Path("cache.bin").exists()
    notebook.run("del cache; gc.collect()")


@pytest.mark.one_stack
def test_the_real_runs_garbage_is_not_finalized_under_the_guards(notebook, monkeypatch):
    # As in Python 3.12, where nobody has frozen anything.
    monkeypatch.setattr("gc.get_freeze_count", lambda: 375)
    notebook.run(f"""{SETUP}
import gc
class Lock:
    def __init__(self):
        open("lock", "w").close()
        self.cycle = self
    def __del__(self, remove=lambda: os.remove("lock")):
        remove()
gc.disable()""")

    report = notebook.compare(f"{LOOP}Lock();")
    notebook.run("gc.enable(); gc.collect()")

    assert report.runs[1].steps == 5
    assert not Path("lock").exists()


def test_switches_are_put_back_after_a_rehearsal_that_ends_between_on_and_off(notebook):
    notebook.run(f"{SETUP}\nimport gc")

    notebook.compare(
        f"gc.disable()\ntf.debugging.enable_check_numerics()\n{LOOP}os.system('true')\ngc.enable()\ntf.debugging.disable_check_numerics()"
    )

    assert notebook.run("gc.isenabled(), float(tf.math.log(0.0))").value == (True, float("-inf"))


def test_a_wrapper_that_the_cell_keeps_is_inert_afterwards(notebook):
    notebook.run(
        "model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])\nimport builtins, json"
    )

    notebook.compare(
        "predict, json.kept_open = model.predict_on_batch, builtins.open\nwhile True:\n    predict(tf.ones((1, 2)))",
        "--steps 3",
    )
    notebook.run("predict(tf.ones((1, 2)))\nvars(json).pop('kept_open')('later.txt', 'w').close()")

    assert Path("later.txt").exists()


def test_nothing_is_rehearsed_under_a_central_storage_strategy(notebook):
    report = notebook.compare(
        "def train():\n    with tf.distribute.experimental.CentralStorageStrategy(['CPU:0']).scope():\n        tf.function(lambda: 1)()\ntrain()"
    )

    assert "CentralStorageStrategy cannot be undone" in report.skipped
