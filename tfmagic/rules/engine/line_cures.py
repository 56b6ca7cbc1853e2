"""What can be said about one slow line of Python, from the call that it spends its time in."""

import re

from tfmagic.model.costs import LineCost
from tfmagic.model.wording import duration

_INDEXING = r"^tensorflow .*\[…\]$"
# A pattern for "package call", and the cure.
_CURES = (
    (
        r"^pandas .*(concat|\.append)",
        (
            "Each call copies the whole DataFrame. Collect the rows in a list, and make one DataFrame at "
            "the end."
        ),
    ),
    (
        r"^tf\.data .*\.(from_\w+|map)$",
        "Building a dataset copies its data and traces its maps. Build it once, before the loop.",
    ),
    (
        _INDEXING,
        "Each row or item that is taken from a tensor starts a TensorFlow op, which takes far longer than "
        "indexing an array. Work on the whole tensor at once, or call `.numpy()` once before the loop.",
    ),
    (
        r"^numpy\.files .*\[…\]$",
        "Each look into an opened `.npz` file reads the whole array again, and a memory map reads from the "
        "disk. If the data fits in memory, load it once, as with `dict(np.load(path))`.",
    ),
    (r"^pandas .*read_", "If it is the same file each time, read it once, before the loop."),
    (
        r"^pandas ",
        "pandas is slow one row at a time. Convert the columns once with `.to_numpy()`, and work on whole "
        "arrays or slices of them.",
    ),
    (
        r"\b(np|numpy)\.(append|vstack|hstack|concatenate)$",
        (
            "Each call copies the whole array. If it grows in a loop, collect the parts in a list and join "
            "them once."
        ),
    ),
    (
        r"\b(np|numpy)\.(as)?array$",
        (
            "Turning a list into an array copies every item. Keep the data in one array from the start, and "
            "index that."
        ),
    ),
    (
        r"^ .*\.index$",
        "`index` and `in` search a list from its start each time. Make a dict once, with "
        "`{item: place for place, item in enumerate(items)}`, and look each item up in that.",
    ),
    (r"^(matplotlib|seaborn|plotly) ", "Draw once at the end, or only now and then."),
    (r"\bgc\.collect$", "A collection goes through every object of TensorFlow's. Call it rarely, if at all."),
    (
        r"\.(get|set)_weights$",
        "Each call copies all of the weights. Fetch them once, or only when they have changed enough.",
    ),
    (r"^keras\.utils .*\.save(_weights)?$", "Save less often, such as only when the model has improved."),
    (r"\bdeepcopy$", "Copy only what changes, such as `model.get_weights()`."),
)


def indexes_a_tensor(line: LineCost) -> bool:
    """With brackets, or by looping over it, which counts as waiting for input."""
    return line.repeated and bool(re.search(_INDEXING, _described(line)))


def _described(line: LineCost) -> str:
    return f"{line.library} {line.call or '[…]' * (line.within == 'input')}"


def cure_for_a_line(line: LineCost) -> str | None:
    return next((cure for pattern, cure in _CURES if re.search(pattern, _described(line))), None)


def about_a_line(line: LineCost, of: str) -> str:
    package = re.sub(r"\.(utils|files)$", "", line.library)
    library = f" ({package})" if package and not line.call.startswith(package) else ""
    call = f", mostly in `{line.call}`{library}" if line.call else library
    return f"{of}, about {duration(line.seconds)} is spent in this line{call}."
