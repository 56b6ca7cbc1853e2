"""Errors from an `if` or a loop that AutoGraph has made a part of the graph."""

from tfmagic.rules.engine.hazards import AS_A_LOOP
from tfmagic.rules.results.graph_errors.explanation import Explanation, Table

_NAME = r"'(?P<name>[^\n]+?)'"
_BOTH_SIDES = "An `if` on a tensor puts both of its sides into the graph"

IN_ANY_GRAPH: Table = (
    (
        rf"{_NAME} has shape (?P<before>\(.*?\)) before the loop, but shape (?P<after>\(.*?\)) after",
        Explanation(
            "A graph's loop keeps each tensor in one shape, but `{name}` goes from {before} to {after}.",
            "Collect the parts in a `tf.TensorArray` and stack them after the loop. Or begin the loop's body "
            "with `tf.autograph.experimental.set_loop_options(shape_invariants=[({name}, "
            "tf.TensorShape([...]))])`, with `None` for the size that changes.",
        ),
    ),
    (
        rf"{_NAME} has dtype (?P<before>\w+) before the loop, but dtype (?P<after>\w+) after",
        Explanation(
            "A graph's loop keeps each tensor in one dtype, but `{name}` goes from {before} to {after}.",
            "Start with the right one, before the loop: `{name} = tf.cast({name}, tf.{after})`.",
        ),
    ),
    (
        rf"{_NAME} has dtype (?P<one>\w+) in the main branch, but dtype (?P<other>\w+) in the else",
        Explanation(
            f"{_BOTH_SIDES}, and they must agree on dtypes, but one gives {{one}} and the other {{other}}.",
            "Use one dtype on both sides, as in `tf.cast(value, tf.{one})`.",
        ),
    ),
    (
        r"branch must also have a return statement|'retval_' is None",
        Explanation(
            f"{_BOTH_SIDES}, and only one of them returns something.",
            "Return a tensor of the same dtype on the other side too.",
        ),
    ),
    (
        rf"{_NAME} (?:must also be initialized in|is None at the end of) the \w+ branch",
        Explanation(
            f"{_BOTH_SIDES}, and only one of them gives `{{name}}` a value.",
            "Before the `if`, set `{name}` to a tensor of the same shape and dtype, such as zeros.",
        ),
    ),
    (
        rf"{_NAME} must be defined before the loop",
        Explanation(
            "A graph's loop may run no pass at all, so `{name}` needs a value before it.",
            "Before the loop, set `{name}` to a tensor of the same shape and dtype, such as zeros.",
        ),
    ),
    (
        r"depend on a TF condition are not supported in Python for loops",
        Explanation(
            "A Python loop runs while the graph is built, so a tensor cannot decide when to leave it.",
            "Loop over `tf.range(...)` in place of `range(...)`, or over a tensor in place of a list.",
        ),
    ),
    (
        r"while loop started as non-Tensor",
        Explanation(
            "This `while` began as a Python loop, and then a tensor came to decide when it ends.",
            "Make its condition a tensor from the start: write `while tf.constant(True):` for `while True:`, "
            "and put the first value of each name that it tests in `tf.constant(...)`.",
        ),
    ),
)
ONCE_EAGER_PASSED: Table = (
    (
        r"maximum recursion depth",
        Explanation(
            "A function that calls itself is traced again inside its own trace. An `if` on a tensor "
            "puts both of its sides into the graph, so that never ends.",
            AS_A_LOOP,
        ),
    ),
    (
        r"\nat: (?:if .*: *)?raise\b",
        Explanation(
            "This `raise` ran while the graph was built. At that time tensors have no values, and Python "
            "goes through both sides of an `if` on one.",
            'To check values on every call, use `tf.debugging.Assert(condition, ["message"])`.',
        ),
    ),
)
