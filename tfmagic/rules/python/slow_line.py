"""One of the user's lines takes most of the time, for no reason that another rule knows."""

import re
from collections.abc import Iterator

from tfmagic.model.costs import LineCost
from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.rules.engine.costs import (
    MODEL_LIBRARIES,
    matters,
    reads_files,
    runs_tiny_ops,
    trains,
    working_seconds,
)
from tfmagic.rules.engine.line_cures import about_a_line, cure_for_a_line, indexes_a_tensor
from tfmagic.rules.engine.overlap import exposed
from tfmagic.rules.engine.rule import Rule
from tfmagic.rules.engine.steps import without_a_stall

_FEWEST_SECONDS, _FEWEST_REPEATED_SECONDS, _SHARE, _SHARE_OF_THE_LINE = 1.0, 0.5, 0.5, 0.25
_OPS_OF_MANY_ROWS = 1_000
_ROW_BY_ROW = re.compile(r"\.(apply|iterrows|itertuples|iloc|loc|at)\b|\.index$")
_MAY_BE_NEEDED = re.compile("read_|save")
_IN_GENERAL = "Do that work on whole arrays, or once before the loop, or less often."
_FOR_TINY_OPS = (
    "Give each op the whole array at once, with an `axis=` argument. Where a pass needs the one before it, "
    "use NumPy, or loop over `tf.range` inside a `tf.function`."
)
_FOR_ROWS = "Call it once on the whole column, such as on `column.tolist()`, in place of `apply`."
_NO_CURE = (
    "tfmagic knows no cure for it. If its result is the same each time, keep it, or move it to a cell of "
    "its own."
)


def _is_item_by_item(line: LineCost) -> bool:
    return bool(_ROW_BY_ROW.search(line.call)) or (line.repeated and not line.call) or indexes_a_tensor(line)


def _is_avoidable(real: Recording, line: LineCost, seconds: float) -> bool:
    """It holds up each step, or goes through data one item at a time."""
    in_steps = without_a_stall(real, "python", real.run.steady_split.python) + real.run.steady_split.gc
    is_in_the_steps = real.step_kind != "keras" and real.run.steps >= 5 and in_steps >= 0.5 * seconds
    return real.saw_tensorflow and (_is_item_by_item(line) or (line.repeated and is_in_the_steps))


def _is_outside_the_model(real: Recording, line: LineCost) -> bool:
    """Time in TensorFlow and Keras is the model's own, or has a rule. Indexing outside any step is not."""
    if indexes_a_tensor(line) and not (
        trains(real) or real.eager.hot_functions or real.keras or real.pipelines
    ):
        return True
    return not line.within and line.library not in MODEL_LIBRARIES


def _lines_of_tiny_ops(evidence: Evidence) -> list[LineCost]:
    """Where a graph would mend them, that is `running-eagerly`."""
    real, graph = evidence.real, evidence.comparison("graph")
    own = [each for each in real.lines if each.library in MODEL_LIBRARIES and not each.within]
    is_left = runs_tiny_ops(real) and not (graph and graph.faster == "graph")
    lines = [each for each in own if each.repeated and each.library == "tensorflow" and is_left]
    is_many_small = real.eager.ops >= _OPS_OF_MANY_ROWS and real.run.split.python >= real.run.split.execute
    if is_many_small and not (trains(real) or reads_files(real)):
        lines += [each for each in own if each.by_row and each not in lines]
    return lines if sum(each.seconds for each in lines) >= _FEWEST_SECONDS else []


def check(evidence: Evidence) -> Iterator[Finding]:
    real, tiny = evidence.real, _lines_of_tiny_ops(evidence)
    lines = [each for each in real.lines if each in tiny or _is_outside_the_model(real, each)]
    seconds = sum(each.seconds for each in lines)
    if not lines or real.other_backend:
        return
    line = lines[0]
    is_avoidable = bool(tiny and (line.repeated or line.by_row)) or _is_avoidable(real, line, seconds)
    cure = cure_for_a_line(line)
    is_known = (
        is_avoidable and cure and not _MAY_BE_NEEDED.search(line.call) and line.seconds >= _FEWEST_SECONDS
    )
    if seconds < _SHARE * working_seconds(real) and not (is_known and matters(real, line.seconds)):
        return
    if (
        line.repeated
        and exposed(real, real.run.steady_split.python, line.site) < real.run.steady_split.python / 2
    ):
        return
    if (
        seconds < (_FEWEST_REPEATED_SECONDS if is_avoidable else _FEWEST_SECONDS)
        or line.seconds < _SHARE_OF_THE_LINE * seconds
    ):
        return
    has_a_cure = is_avoidable or _is_item_by_item(line)
    cause = f"`{line.call}` is slow" if line.call else f"line {line.site.line} is slow"
    message = f"{seconds / real.run.seconds:.0%} of the time was spent outside the model's steps."
    if line in tiny and not cure:
        cause, cure = (
            (f"`{line.call or 'TensorFlow'}` is called for one row at a time", _FOR_ROWS)
            if line.by_row
            else ("a loop runs tiny TensorFlow ops, one at a time", _FOR_TINY_OPS)
        )
        message = (
            f"The code ran {real.eager.ops:,} ops, and starting one has a fixed cost, however little it "
            "computes."
        )
    yield RULE.finding(
        "warning" if is_avoidable else "note",
        line.site,
        cause=cause,
        message=f"{message} {about_a_line(line, 'In all' if line in tiny else 'Of that')}",
        advice=(cure or _IN_GENERAL) if has_a_cure else _NO_CURE,
        seconds_lost=line.seconds if is_avoidable else None,
        function=line.site.function,
        estimated=True,
    )


_CELL = """
values = np.arange(6_000_000.0)
squares = {}
total = tf.reduce_sum(np.array(squares[:10]))
"""
RULE = Rule(
    "slow-line",
    check,
    meaning=(
        "The general finding: a line outside TensorFlow's steps takes most of the time. It names the line "
        "and the call, and claims no more."
    ),
    before=_CELL.format("[value**2 + value**0.5 for value in values]"),
    after=_CELL.format("values**2 + values**0.5"),
    limits=(
        "It warns from 0.5 s and half of the run, where the line holds up each step or goes through data "
        "one item at a time, as by indexing a tensor. A call with a known cure warns from 1 s and a third. "
        "So do 5,000 tiny eager ops with no model, from 1 s and half. "
        "Otherwise it is a note, from 1 s."
    ),
    about_the_run=True,
)
