"""tfmagic's fixed costs: for each call, to load, for an idle watched cell, and to report."""

import statistics

from benchmarks.kernels import kernel

# With TensorFlow's own work taken out from under the hooks, what is left is ours alone.
IN_ISOLATION = """
from tfmagic.probe.core import internals
Function, api = internals.function_class(), internals.module("pywrap_tfe")
hollow = tf.function(lambda: None)
real = Function.__call__, api.TFE_Py_Execute
Function.__call__ = lambda self: api.TFE_Py_Execute(None, None, "__inference_hollow", (), (), 0)
api.TFE_Py_Execute = lambda *args: None
"""
CALLS = "began = time.perf_counter()\nfor _ in range(200_000):\n    hollow()\nseconds = (time.perf_counter() - began) / 200_000"
IDLE_CELLS = """
def idle_cell():
    began = time.perf_counter()
    get_ipython().run_cell("answer = 42")
    return time.perf_counter() - began
seconds = float(np.median([idle_cell() for _ in range(300)]))
"""
RETRACING = "step = tf.function(lambda x: x + 1)\nfor n in range(60):\n    step(n)"
# The rehearsal's last line leaves its time on a library module, where no snapshot undoes it.
TO_THE_END = f"{RETRACING}\ntime.last_run_ended = time.perf_counter()"


def main() -> None:
    loads = []
    for _ in range(5):
        with kernel("import time") as fresh:
            fresh.execute(
                "began = time.perf_counter()\n%load_ext tfmagic\nseconds = time.perf_counter() - began"
            )
            loads.append(fresh.literal("seconds"))
    print(f"%load_ext tfmagic: {statistics.median(loads) * 1e3:.0f} ms (median of 5 fresh kernels)")

    with kernel() as running:

        def seconds(cell: str) -> float:
            running.execute(cell)
            return float(running.literal("seconds"))

        running.execute(
            "get_ipython().events.register('post_execute', lambda: setattr(time, 'cell_ended', time.perf_counter()))"
        )
        waits = []
        for _ in range(5):
            running.execute(f"%%tfcompare\n{TO_THE_END}")
            waits.append(running.literal("time.cell_ended - time.last_run_ended"))
        print(
            f"From the end of the last run to the report: {waits[0]:.2f} s at first, then {statistics.median(waits[1:]):.2f} s"
        )

        plain = seconds(IDLE_CELLS)
        # In the same cell, or the idle ones would count as parts of the one that runs them.
        watched = seconds(f"%tfwatch on\n{IDLE_CELLS}")
        running.execute("%tfwatch off")
        print(f"%tfwatch on a cell without TensorFlow work: {(watched - plain) * 1e3:.2f} ms")

        running.execute(IN_ISOLATION)
        pairs = [(seconds(CALLS), seconds(f"%%tfprofile -q\n{CALLS}")) for _ in range(7)]
        print(
            f"Our own cost for each call: {(min(each for _, each in pairs) - min(each for each, _ in pairs)) * 1e6:.2f} µs"
        )
