"""Each step is given all that the steps before it made, and so takes longer than the last."""

import itertools
import statistics
from collections.abc import Iterator

from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.wording import duration
from tfmagic.rules.engine.rule import GENERAL, Rule

_PARTS, _FEWEST_STEPS, _GROWTH = 3, 30, 1.7


def check(evidence: Evidence) -> Iterator[Finding]:
    real, run, growing = evidence.real, evidence.real.run, evidence.real.step_input.growing
    if growing is None or run.steps < _FEWEST_STEPS:
        return
    parts: list[list[float]] = [[] for _ in range(_PARTS)]
    for step in run.step_log[1:]:
        parts[_PARTS * (step.number - 1) // run.steps].append(step.split.execute + step.split.sync)
    # The log holds the slowest steps besides an even sample, and a busy machine only adds time.
    paces = [statistics.median_low(sorted(part)[: len(part) // 2 + 1]) for part in parts if part]
    if (
        len(paces) < _PARTS
        or paces[-1] < _GROWTH * paces[0]
        or any(a >= b for a, b in itertools.pairwise(paces))
    ):
        return
    yield RULE.cost(
        real.step_site,
        None,
        cause=f"each step works through all of `{growing}` again, which keeps growing",
        message=(
            f"A step's computing took about {duration(paces[0])} in the first third of the loop, and "
            f"{duration(paces[-1])} in the last. Twice as many steps would take up to four times as long."
        ),
        advice=(
            "Give the model only what is new, and carry over what it has worked out: a recurrent "
            "layer's state (`return_state=True`, `initial_state=`), or an attention layer's cache. Or "
            "give it only the latest items, which changes the results."
        ),
        function=real.step_owner,
        weight=run.steady_split.execute + run.steady_split.sync,
    )


_CELL = """
layer = keras.layers.GRU(128, return_state=True)
layer.build((1, None, 1))

@tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([1, 128])])
def read(values, state):
    return layer(values[None, :, None], initial_state=[state])[1]

values, state = [1.0], tf.zeros((1, 128))
for _ in range(250):
    state = read({})
    values.append(float(state[0, 0]))
"""
RULE = Rule(
    "growing-input",
    check,
    meaning="A loop that generates text or a forecast gives the model the whole sequence in each step.",
    before=_CELL.format("values, tf.zeros((1, 128))"),
    after=_CELL.format("values[-1:], state"),
    limits=(
        "An argument of a `tf.function` or of `predict` has to grow by as much in each of the first calls, "
        "keeping what it held, and the "
        "computing has to grow by 1.7× over 30 steps or more. It gives no figure for the gain."
    ),
    explains=GENERAL,
)
