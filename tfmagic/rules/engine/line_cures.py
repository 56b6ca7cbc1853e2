"""What can be said about one slow line of Python, from the call that it spends its time in."""

from typing import NamedTuple

from tfmagic.model.costs import LineCost
from tfmagic.model.wording import duration


class _Cure(NamedTuple):
    packages: tuple[str, ...]
    """Those that the call runs in. Compiled code has the empty name."""
    functions: tuple[str, ...]
    """The library's own names, whatever the user calls the module or object. Empty for all of them."""
    advice: str
    is_sure: bool = True
    """False where each call may well be needed."""


_INDEXING = "[…]"
_READERS = ("read_csv", "read_json", "read_parquet", "read_excel", "read_pickle", "read_table")
_CURES = (
    _Cure(
        ("pandas",),
        ("concat", "append", "_append"),
        "Each call copies the whole DataFrame. Collect the rows in a list, and make one at the end.",
    ),
    _Cure(
        ("tf.data",),
        ("from_tensor_slices", "from_tensors", "from_generator", "map"),
        "Building a dataset copies its data and traces its maps. Build it once, before the loop.",
    ),
    _Cure(
        ("tensorflow",),
        (_INDEXING,),
        "Each row or item that is taken from a tensor starts a TensorFlow op, which takes far longer than "
        "indexing an array. Work on the whole tensor at once, or call `.numpy()` once before the loop.",
    ),
    _Cure(
        ("numpy.files",),
        (_INDEXING,),
        "Each look into an opened `.npz` file reads the whole array again, and a memory map reads from the "
        "disk. If the data fits in memory, load it once, as with `dict(np.load(path))`.",
    ),
    _Cure(("pandas",), _READERS, "If it is the same file each time, read it once, before the loop.", False),
    _Cure(
        ("pandas",),
        (),
        "pandas is slow one row at a time. Convert the columns once with `.to_numpy()`, and work on whole "
        "arrays or slices of them.",
    ),
    *(
        _Cure(
            packages,
            functions,
            "Each call copies the whole array. If it grows in a loop, collect the parts in a list and join "
            "them once.",
        )
        # A list's `append` is compiled code, and copies nothing.
        for packages, functions in (
            (("numpy",), ("append", "vstack", "hstack")),
            (("numpy", ""), ("concatenate",)),
        )
    ),
    _Cure(
        ("numpy", ""),
        ("array", "asarray"),
        "Turning a list into an array copies every item. Keep the data in one array from the start, and "
        "index that.",
    ),
    _Cure(
        ("",),
        ("index",),
        "`index` and `in` search a list from its start each time. Make a dict once, with "
        "`{item: place for place, item in enumerate(items)}`, and look each item up in that.",
    ),
    _Cure(("matplotlib", "seaborn", "plotly"), (), "Draw once at the end, or only now and then."),
    _Cure(
        ("",),
        ("collect",),
        "A collection goes through every object of TensorFlow's. Call it rarely, if at all.",
    ),
    _Cure(
        ("keras.utils",),
        ("get_weights", "set_weights"),
        "Each call copies all of the weights. Fetch them once, or only when they have changed enough.",
    ),
    _Cure(
        ("keras.utils",),
        ("save", "save_weights"),
        "Save less often, such as only when the model has improved.",
        False,
    ),
    _Cure(("",), ("deepcopy",), "Copy only what changes, such as `model.get_weights()`."),
)


def function_called(line: LineCost) -> str:
    """Looping over a tensor indexes it, and counts as waiting for input."""
    if line.call.endswith(_INDEXING) or (not line.call and line.within == "input"):
        return _INDEXING
    return line.call.rpartition(".")[2]


def indexes_a_tensor(line: LineCost) -> bool:
    return line.repeated and (line.library, function_called(line)) == ("tensorflow", _INDEXING)


def _cure(line: LineCost) -> _Cure | None:
    fitting = (cure for cure in _CURES if line.library in cure.packages)
    return next(
        (cure for cure in fitting if not cure.functions or function_called(line) in cure.functions), None
    )


def cure_for_a_line(line: LineCost) -> str | None:
    return cure.advice if (cure := _cure(line)) else None


def has_a_sure_cure(line: LineCost) -> bool:
    return (cure := _cure(line)) is not None and cure.is_sure


def about_a_line(line: LineCost, of: str) -> str:
    package = line.library.removesuffix(".utils").removesuffix(".files")
    library = f" ({package})" if package and not line.call.startswith(package) else ""
    call = f", mostly in `{line.call}`{library}" if line.call else library
    return f"{of}, about {duration(line.seconds)} is spent in this line{call}."
