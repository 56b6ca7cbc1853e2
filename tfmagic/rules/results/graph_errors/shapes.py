"""Errors from sizes that are unknown while a graph is built."""

from tfmagic.rules.results.graph_errors.explanation import Explanation, Table

_SUMS_WITH_NONE = r"(?:operand|between)[^\n]*'NoneType'|'NoneType' object cannot be interpreted"
_NONE_AS_A_SIZE = r"got None of type|None values not supported|num_rows=None"
_OPEN_SIZE = Explanation(
    "A size that may vary, such as that of a batch, is `None` in `x.shape` while the graph is built.",
    "Use `tf.shape(x)` in place of `x.shape`, and `tf.shape(x)[0]` in place of `x.shape[0]`.",
)

IN_ANY_GRAPH: Table = (
    (r"partially known TensorShape", _OPEN_SIZE),
    (
        r"Cannot infer (?:argument `)?num`? from shape",
        Explanation(
            "`tf.unstack` makes a Python list, whose length must be known while the graph is built.",
            "Loop over the tensor with a plain `for`, or use `tf.map_fn`. If the size is always the same, "
            "pass it as `num=`.",
        ),
    ),
    (
        r"not defined on an unknown TensorShape|(?:shape|Tensors) with unknown rank|' contains no shape",
        Explanation(
            "A tensor has no known shape while the graph is built. That is so for what comes out of "
            "`tf.py_function`, `tf.numpy_function`, `tf.io.decode_image`, and `from_generator` without "
            "shapes.",
            "State the shape where the tensor is made, for each result: `tf.ensure_shape(image, (None, None, "
            "3))` for an image, `tf.ensure_shape(value, ())` for one number. Write `None` only for sizes "
            "that vary.",
        ),
    ),
)
AS_PYTHON: Table = (
    (
        r"Failed to convert elements of [\[(][^\])]*\bNone\b"
        rf"|(?s:(?:{_SUMS_WITH_NONE}|{_NONE_AS_A_SIZE}).*)\nat: .*\.shape\[",
        _OPEN_SIZE,
    ),
)
ONCE_EAGER_PASSED: Table = (
    (rf"(?s:(?:{_SUMS_WITH_NONE}|{_NONE_AS_A_SIZE}).*\nin: .*\.shape\b)", _OPEN_SIZE),
)
