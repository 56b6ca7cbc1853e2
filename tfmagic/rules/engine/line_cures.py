"""What can be said about one slow line of Python, from the call that it spends its time in."""

import re

from tfmagic.model.costs import LineCost
from tfmagic.model.wording import duration

_INDEXING = r"tensorflow \[…\]"
# Each of these calls may well be needed.
_READING_OR_SAVING = r"pandas read_.*|keras\.utils save.*"
# A pattern for the package that ran, empty for compiled code, and its name for the function; and the cure.
_CURES = (
    (
        "pandas (concat|append)",
        "Each call copies the whole DataFrame. Collect the rows in a list, and make one at the end.",
    ),
    (
        r"tf\.data (from_\w+|map)",
        "Building a dataset copies its data and traces its maps. Build it once, before the loop.",
    ),
    (
        _INDEXING,
        "Each row or item that is taken from a tensor starts a TensorFlow op, which takes far longer than "
        "indexing an array. Work on the whole tensor at once, or call `.numpy()` once before the loop.",
    ),
    (
        r"numpy\.files \[…\]",
        "Each look into an opened `.npz` file reads the whole array again, and a memory map reads from the "
        "disk. If the data fits in memory, load it once, as with `dict(np.load(path))`.",
    ),
    ("pandas read_.*", "If it is the same file each time, read it once, before the loop."),
    (
        "pandas .*",
        "pandas is slow one row at a time. Convert the columns once with `.to_numpy()`, and work on whole "
        "arrays or slices of them.",
    ),
    (
        "numpy (append|vstack|hstack)|(numpy)? concatenate",
        "Each call copies the whole array. If it grows in a loop, collect the parts in a list and join "
        "them once.",
    ),
    (
        "(numpy)? (as)?array",
        "Turning a list into an array copies every item. Keep the data in one array from the start, and "
        "index that.",
    ),
    (
        " index",
        "`index` and `in` search a list from its start each time. Make a dict once, with "
        "`{item: place for place, item in enumerate(items)}`, and look each item up in that.",
    ),
    ("(matplotlib|seaborn|plotly) .*", "Draw once at the end, or only now and then."),
    (" collect", "A collection goes through every object of TensorFlow's. Call it rarely, if at all."),
    (
        ".* (get|set)_weights",
        "Each call copies all of the weights. Fetch them once, or only when they have changed enough.",
    ),
    (r"keras\.utils save(_weights)?", "Save less often, such as only when the model has improved."),
    (" deepcopy", "Copy only what changes, such as `model.get_weights()`."),
)


def function_called(line: LineCost) -> str:
    """Whatever the user calls its module or object. A loop over a tensor indexes it, for its next item."""
    is_indexing = line.call.endswith("[…]") or (not line.call and line.within == "input")
    return "[…]" if is_indexing else line.call.rpartition(".")[2]


def _calls(line: LineCost, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, f"{line.library} {function_called(line)}"))


def indexes_a_tensor(line: LineCost) -> bool:
    return line.repeated and _calls(line, _INDEXING)


def cure_for_a_line(line: LineCost) -> str | None:
    return next((cure for pattern, cure in _CURES if _calls(line, pattern)), None)


def has_a_sure_cure(line: LineCost) -> bool:
    return cure_for_a_line(line) is not None and not _calls(line, _READING_OR_SAVING)


def about_a_line(line: LineCost, of: str) -> str:
    package = re.sub(r"\.(utils|files)$", "", line.library)
    library = f" ({package})" if package and not line.call.startswith(package) else ""
    call = f", mostly in `{line.call}`{library}" if line.call else library
    return f"{of}, about {duration(line.seconds)} is spent in this line{call}."
