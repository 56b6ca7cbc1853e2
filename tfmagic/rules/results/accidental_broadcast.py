"""A column and a vector meet, and give a square where a vector was meant."""

from collections.abc import Iterator

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.rules.engine.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for graph in evidence.real.graphs:
        if (found := graph.broadcast) is None:
            continue
        n = f"{found.size}" if found.size else "n"
        yield RULE.finding(
            "warning",
            found.site,
            cause=f"shapes ({n}, 1) and ({n},) broadcast to {n}×{n}",
            message=(
                f"One side has the shape ({n}, 1) and the other ({n},), so every row is paired with every "
                f"other, and {n}×{n} values are averaged. If each was meant to meet only its own, the "
                "result is wrong too."
            ),
            advice="Give both sides the same shape first: take `[:, 0]` of the column.",
            seconds_lost=found.seconds or None,
            function=found.site.function or graph.function,
            estimated=True,
        )


_CELL = """
weights, x, y = tf.Variable(tf.ones((4, 1))), tf.ones((3000, 4)), tf.ones(3000)

@tf.function
def loss(x, y):
    return tf.reduce_mean(tf.abs({} - y))

for _ in range(60):
    loss(x, y)
"""
RULE = Rule(
    "accidental-broadcast",
    check,
    meaning=(
        "A model with one output gives a column. Targets are often a vector, and TensorFlow combines them "
        "without complaint."
    ),
    before=_CELL.format("x @ weights"),
    after=_CELL.format("(x @ weights)[:, 0]"),
    limits=(
        "It is looked for in graphs that compute for 40 ms in all. A column that was made by adding an "
        "axis, as in `x[:, None]`, is taken to be meant."
    ),
    explains=("costly-layer", "small-batches", "no-accelerator"),
    about_the_run=True,
)
