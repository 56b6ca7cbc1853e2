"""`tf.map_fn`, or a loop in the graph, runs its ops once for each row of the batch."""

import collections
from collections.abc import Iterator

from tfmagic.model.costs import OpCost
from tfmagic.model.devices import is_matrix_op
from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.site import Site
from tfmagic.rules.engine.costs import MATTERS, matters
from tfmagic.rules.engine.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    real = evidence.real
    for graph in real.graphs:
        loops: dict[Site, list[OpCost]] = collections.defaultdict(list)
        for op in graph.ops:
            if op.loop:
                loops[op.loop].append(op)
        for site, ops in loops.items():
            seconds = sum(op.seconds for op in ops)
            # Rows that each take large products gain little from being done together.
            lost = seconds - sum(op.seconds for op in ops if is_matrix_op(op.type))
            if lost >= 0.5 * seconds and matters(real, lost):
                name = site.function or graph.function
                loop = "a `for` loop" if site.source.startswith("for ") else "`tf.map_fn`"
                yield RULE.finding(
                    "warning",
                    site,
                    cause=f"{loop} in `{name}` works through the batch row by row",
                    message=(
                        "A loop inside the graph starts its ops again for each row, and so does "
                        f"its gradient. That took {seconds / graph.seconds:.0%} of the time in "
                        f"`{graph.function}`."
                    ),
                    advice=(
                        "Write it for the whole batch, with broadcasting and `axis=` arguments. Where that "
                        "is hard, `tf.vectorized_map` takes a function for one row and does it for you."
                    ),
                    seconds_lost=lost,
                    function=name,
                    estimated=True,
                )


_CELL = """
@tf.function
def lengths(rows):
    return {}

for _ in range(60):
    lengths(tf.ones((3000, 4)))
"""
RULE = Rule(
    "loop-over-batch",
    check,
    meaning="`tf.map_fn` looks like one op, and is a loop inside the graph, as a `for` over `tf.range` is.",
    before=_CELL.format("tf.map_fn(lambda row: tf.sqrt(tf.reduce_sum(row * row)), rows)"),
    after=_CELL.format("tf.sqrt(tf.reduce_sum(rows * rows, axis=1))"),
    limits=(
        f"{MATTERS} It is not seen in eager mode. A `for` over `tf.range` counts only in a loss or a metric, "
        "where the first axis is taken to be the batch. A Python loop over the batch is `unrolled-loop` or "
        "`costly-layer`."
    ),
    explains=("costly-layer", "small-batches", "graph-not-worth-it", "dense-gradient"),
    about_the_run=True,
)
