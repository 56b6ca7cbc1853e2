"""Errors from Python code that needs the values of a graph's tensors, or keeps state."""

from tfmagic.rules.results.graph_errors.explanation import TENSOR, Explanation, Table

_NO_VALUE = "A tensor has no value yet while the graph is built"
_TENSORFLOW_OPS = (
    "Compute it with TensorFlow ops. If it has to be NumPy, wrap that part in `tf.numpy_function`."
)
_UNREADABLE = Explanation(f"{_NO_VALUE}, so NumPy and Python cannot read it.", _TENSORFLOW_OPS)
_ITERATING = r"[Ii]terating over a symbolic|iterating over `tf.Tensor`"
_AS_A_BOOL = r"[Uu]sing a (?:symbolic )?`tf.Tensor` as a Python `bool`"
_STRING_METHODS = "|".join(name for name in (*dir(str), "decode") if not name.startswith("_"))

IN_ANY_GRAPH: Table = (
    (
        r"Tensor'? object has no attribute 'numpy'|numpy\(\) is only available",
        Explanation(f"{_NO_VALUE}, so `.numpy()` cannot work.", _TENSORFLOW_OPS),
    ),
    (
        rf"[Cc]annot convert a symbolic|(?:number|integer), not {TENSOR}|Cannot get value inside Tensorflow"
        r"|'(?:Symbolic)?Tensor' object cannot be interpreted as an integer",
        _UNREADABLE,
    ),
    (
        rf"(?s:(?:{_ITERATING}).*)\nat: \w+(?:, \w+)+ = ",
        Explanation(
            "Python cannot unpack a tensor into several names while the graph is built.",
            "Use `tf.unstack`, as in `height, width = tf.unstack(tf.shape(image))`, or index the tensor.",
        ),
    ),
    (
        _ITERATING,
        Explanation(
            "Python cannot loop over a tensor while the graph is built, and AutoGraph converts only plain "
            "`for` statements.",
            "Use one op on the whole tensor (with `axis=`), or `tf.map_fn`.",
        ),
    ),
    (
        rf"(?s:{_AS_A_BOOL}.*)\nat: (?!if |elif |while ).*(?<![\w.])(?P<name>min|max)\(",
        Explanation(
            f"{_NO_VALUE}, so Python's `{{name}}` cannot compare it.",
            "Use `tf.{name}imum(a, b)` in place of `{name}(a, b)`, with both of one dtype.",
        ),
    ),
    (
        _AS_A_BOOL,
        Explanation(
            "Python cannot branch on a tensor while the graph is built, and AutoGraph did not convert this "
            "code.",
            "Use `tf.cond` or `tf.where`. For `x in values`, use `tf.reduce_any(x == values)`.",
        ),
    ),
    (
        r"singleton tf.Variables|[Cc]reating variables on a non-first call",
        Explanation(
            "A graph may create variables only on its first call. A new layer, metric or unbuilt optimizer "
            "creates some.",
            "Create them outside the function. For an optimizer, call "
            "`optimizer.build(model.trainable_variables)` first.",
        ),
    ),
    (
        r"is out of scope|cannot be accessed from",
        Explanation(
            "A tensor made inside a graph, or inside its loop or branch, was kept in Python and used outside "
            "it.",
            "Return the tensor. To collect values in a loop, replace the list: `items = tf.TensorArray("
            "tf.float32, size=0, dynamic_size=True)` before the loop, `items = items.write(items.size(), "
            "value)` in it, and `items.stack()` after it.",
        ),
    ),
    (
        r"Could not generate a generic TraceType for|could not be represented through the generic tracing",
        Explanation(
            "TensorFlow keeps a graph for each kind of argument, and cannot tell the kind of this one, as "
            "with a plain `@dataclass`.",
            "Pass its tensors themselves, or make its class a `typing.NamedTuple` that holds only tensors.",
        ),
    ),
    (
        r"Python functions must return zero or more Tensors(?s:.*?)return value of type (?P<type>\w+)",
        Explanation(
            "A graph can return only tensors, and this function returns an object of type `{type}`.",
            "Return tensors, or a tuple, list or dict of them, and build the `{type}` where you call it.",
        ),
    ),
    (
        r"as_numpy_iterator\(\)`? is (?:only supported in eager|not supported while tracing)",
        Explanation(
            f"{_NO_VALUE}, so a dataset cannot hand out NumPy arrays.",
            "Loop over the dataset itself, without `.as_numpy_iterator()`.",
        ),
    ),
    (
        r"Detected unsupported operations when trying to compile",
        Explanation(
            "XLA cannot compile one of its ops, such as those for strings, `tf.print` and Python callbacks. "
            "The error names the op.",
            "Move that op out of the compiled function, or set `jit_compile=False`.",
        ),
    ),
)
AS_PYTHON: Table = (
    (
        rf"os.PathLike object, not {TENSOR}",
        Explanation(
            "The path is a tensor, not a Python string, so Python and its libraries cannot use it.",
            "Use `tf.io.read_file` and `tf.strings`, or call that code through `tf.numpy_function`, which "
            "hands it the path as bytes.",
        ),
    ),
    (
        rf"Tensor'? object has no attribute '(?:{_STRING_METHODS})'|bytes-like object, got {TENSOR}",
        Explanation(
            "The text is a tensor, not a Python string, so Python's string functions cannot work on it.",
            "Use `tf.strings` (`split`, `lower`, `regex_replace`), or call that code through "
            "`tf.numpy_function`, which hands it the text as bytes.",
        ),
    ),
    (
        r"Tensor'? object has no attribute '(?:astype|reshape|ravel|flatten|transpose|T|mean|sum|max|min)'",
        Explanation(
            "The data arrives as a tensor, not as a NumPy array, and has none of NumPy's methods.",
            "Use TensorFlow's functions, such as `tf.cast`, `tf.reshape` and `tf.reduce_mean`.",
        ),
    ),
    (
        rf"Tensor is unhashable|indices must be integers.*, not {TENSOR}",
        Explanation(
            f"{_NO_VALUE}, so it cannot pick from a Python list or dict.",
            "Use `tf.gather(values, index)` for a list, and a `tf.lookup.StaticHashTable` for a dict.",
        ),
    ),
    (
        rf"unsupported format string passed to {TENSOR}",
        Explanation(
            f"{_NO_VALUE}, so Python cannot format it as a number.",
            'Print it with `tf.print("loss", loss)`, or return it and format it where you call the function.',
        ),
    ),
    (
        r"(?s:Expected any non-tensor type.*)\nat: .*constant\(",
        Explanation(
            f"{_NO_VALUE}, so `tf.constant` cannot copy it.",
            "Use `tf.convert_to_tensor` in place of `tf.constant`.",
        ),
    ),
)
ONCE_EAGER_PASSED: Table = (
    (
        r"\nat: .*\.(?P<method>predict|evaluate|fit|(?:train|test|predict)_on_batch)\(",
        Explanation(
            "`{method}` needs values and gives values back, and a graph that is being built has none.",
            "Call `{method}` outside the `tf.function`. Inside it, call a Keras model itself: "
            "`model(x, training=False)`.",
        ),
    ),
    (
        r"setting an array element with a sequence",
        Explanation(
            f"{_NO_VALUE}, so it cannot be put into a NumPy array.",
            "Collect the tensors in a list and `tf.stack` them, or use `tf.tensor_scatter_nd_update`.",
        ),
    ),
    (r"single integer, got '<tf.Tensor|non-integer \w+ (?:\d )?for randrange", _UNREADABLE),
)
