"""A TensorFlow 1 graph gains ops in every pass of a loop."""

from collections.abc import Iterator

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.wording import times
from tfmagic.rules.engine.rule import Rule

_FEWEST_TIMES = 10


def check(evidence: Evidence) -> Iterator[Finding]:
    session = evidence.real.session
    if session is None or session.grown_runs < _FEWEST_TIMES:
        return
    yield RULE.finding(
        "warning",
        session.growing_at,
        cause="the graph grows in a loop",
        message=(
            f"This line adds new ops to the graph every time it runs: {session.added_ops:,} in all. The "
            f"session prepared the grown graph again {times(session.grown_runs)}, and each time takes "
            "longer."
        ),
        advice=(
            "Build these ops once, before the loop, and only `run` them in it; feed what changes through a "
            "placeholder. `graph.finalize()` before the loop turns any line that still adds one into an "
            "error."
        ),
        seconds_lost=session.lost_seconds,
        estimated=True,
    )


_CELL = """
with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    x = tf.compat.v1.placeholder(tf.float32)
    {}
    for value in range(30):
        session.run({}, {{x: value}})
"""
RULE = Rule(
    "growing-graph",
    check,
    meaning=(
        "In `tf.compat.v1` code, calling a TensorFlow function computes nothing: it adds an op to the "
        "graph, for good."
    ),
    before=_CELL.replace("    {}\n", "", 1).format("tf.square(x)"),
    after=_CELL.format("square = tf.square(x)", "square"),
    limits=(
        f"It warns once the graph has grown before {_FEWEST_TIMES} runs. Code with a `Session` is not "
        "rehearsed."
    ),
    explains=("python-bound", "slow-line", "memory-growth"),
    about_the_run=True,
)
