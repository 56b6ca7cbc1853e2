"""One of the user's lines takes most of the time, for no reason that another rule knows."""

from collections.abc import Iterator

from tfmagic.model.costs import LineCost
from tfmagic.model.evidence import Evidence
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.rules.engine.costs import MODEL_LIBRARIES, reads_files, runs_tiny_ops, trains, working_seconds
from tfmagic.rules.engine.element_loops import ElementLoop, element_loops
from tfmagic.rules.engine.line_cures import (
    about_a_line,
    cure_for_a_line,
    function_called,
    has_a_sure_cure,
    indexes_a_tensor,
)
from tfmagic.rules.engine.overlap import exposed
from tfmagic.rules.engine.rule import Rule
from tfmagic.rules.engine.steps import without_a_stall

_SHARE, _SHARE_OF_THE_LINE = 0.5, 0.25
_OPS_OF_MANY_ROWS = 1_000
_ROW_BY_ROW = ("apply", "iterrows", "itertuples")
_IN_GENERAL = "Do that work on whole arrays, or once before the loop, or less often."
_UNLESS_IN_SEQUENCE = (
    "Where a pass needs the one before it, use NumPy, or loop over `tf.range` inside a `tf.function`."
)
_FOR_TINY_OPS = f"Give each op the whole array at once, with an `axis=` argument. {_UNLESS_IN_SEQUENCE}"
_FOR_ROWS = "Call it once on the whole column, or on `column.tolist()`, in place of `apply`."
_NO_CURE = (
    "tfmagic knows no cure for it. If its result is the same each time, keep it, or move it to a cell of "
    "its own."
)


def _is_item_by_item(line: LineCost) -> bool:
    function = function_called(line)
    in_pandas = line.library == "pandas" and (line.by_row or function in _ROW_BY_ROW or "[…]" in line.call)
    searches_a_list = (line.library, function) == ("", "index")
    return in_pandas or searches_a_list or (line.repeated and not line.call) or indexes_a_tensor(line)


def _is_avoidable(real: Recording, line: LineCost, seconds: float) -> bool:
    """It holds up each step, or goes through data one item at a time."""
    in_steps = without_a_stall(real, "python", real.run.steady_split.python) + real.run.steady_split.gc
    is_in_the_steps = real.step_kind != "keras" and real.run.steps >= 5 and in_steps >= 0.5 * seconds
    return _is_item_by_item(line) or (real.saw_tensorflow and line.repeated and is_in_the_steps)


def _is_outside_the_model(real: Recording, line: LineCost) -> bool:
    """Time in TensorFlow and Keras is the model's own, or has a rule. Indexing outside any step is not."""
    if indexes_a_tensor(line) and not (
        trains(real) or real.eager.hot_functions or real.keras or real.pipelines
    ):
        return True
    # A magic such as `%time` may run anything.
    return not line.within and line.library not in (*MODEL_LIBRARIES, "IPython")


def _lines_of_tiny_ops(evidence: Evidence) -> list[LineCost]:
    """Where a graph would mend them, that is `running-eagerly`."""
    real, graph = evidence.real, evidence.comparison("graph")
    own = [each for each in real.lines if each.library in MODEL_LIBRARIES and not each.within]
    is_left = runs_tiny_ops(real) and not (graph and graph.faster == "graph")
    lines = [each for each in own if each.repeated and each.library == "tensorflow" and is_left]
    is_many_small = real.eager.ops >= _OPS_OF_MANY_ROWS and real.run.split.python >= real.run.split.execute
    if is_many_small and not (trains(real) or reads_files(real)):
        lines += [each for each in own if each.by_row and each not in lines]
    return lines


def _loop_over_elements(found: ElementLoop) -> Finding:
    line = found.lines[0]
    if found.loop.idiom == "join":
        cause = "a tensor is copied again and again, to add to it"
        message, advice = "Each pass copies all that the earlier ones have collected.", found.cure
    else:
        cause = "a loop runs tiny TensorFlow ops, one element at a time"
        message = "Starting an op has a fixed cost, however little it computes, and each pass starts its own."
        advice = f"{found.cure} {_UNLESS_IN_SEQUENCE}"
    return RULE.cost(
        line.site,
        found.avoidable_seconds,
        cause=cause,
        message=f"{message} {about_a_line(line, 'In all')}",
        advice=advice,
        function=line.site.function,
        estimated=True,
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    loops = list(element_loops(evidence.real))
    yield from (_loop_over_elements(found) for found in loops if found.loop.mapped_at is None)
    yield from _slowest_line(evidence, [line for found in loops for line in found.lines])


def _slowest_line(evidence: Evidence, explained: list[LineCost]) -> Iterator[Finding]:
    real, tiny = evidence.real, _lines_of_tiny_ops(evidence)
    lines = [
        line
        for line in real.lines
        if line not in explained and (line in tiny or _is_outside_the_model(real, line))
    ]
    seconds = sum(line.seconds for line in lines)
    if not lines or real.other_backend:
        return
    line = lines[0]
    is_avoidable = bool(tiny and (line.repeated or line.by_row)) or _is_avoidable(real, line, seconds)
    takes_columns = line.library == "pandas" and function_called(line) not in (*_ROW_BY_ROW, "[…]")
    cure = _FOR_ROWS if line.by_row and takes_columns else cure_for_a_line(line)
    is_most = seconds >= _SHARE * working_seconds(real)
    if not (is_most or (is_avoidable and has_a_sure_cure(line))):
        return
    in_python = real.run.steady_split.python
    if line.repeated and exposed(real, in_python, line.site) < in_python / 2:
        return
    if line.seconds < _SHARE_OF_THE_LINE * seconds:
        return
    cause = f"`{line.call}` is slow" if line.call else f"line {line.site.line} is slow"
    share = seconds / (real.run.seconds - real.run.import_seconds)
    message = f"{share:.0%} of the time was spent outside the model's steps."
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
    yield RULE.cost(
        line.site,
        line.seconds if is_avoidable else None,
        cause=cause,
        message=f"{message} {about_a_line(line, 'In all' if line in tiny else 'Of that')}",
        advice=(cure or _IN_GENERAL) if is_avoidable else _NO_CURE,
        function=line.site.function,
        estimated=True,
        is_sure=is_avoidable,
        # The slowest line stands for those beside it.
        weight=seconds if is_most else line.seconds,
    )


RULE = Rule("slow-line", check, about_the_run=True)
