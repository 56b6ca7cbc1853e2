"""Whether code may draw random numbers, train a model or change an object, as far as its text tells."""

import re
from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells

_VARYING = re.compile(
    r"rand|rng|shuffle|permutation|augment|albumentations|imgaug|dropout|noise|jitter|uuid"
    r"|\b(choices?|sample|uniform|normal|integers|time|now|perf_counter|next|pop|popleft)$",
    re.IGNORECASE,
)
_TRAINING = re.compile(
    r"\b(fit|train_on_batch|apply_gradients|optimizer\.apply|minimize|restore|GradientTape|(set|load)_weights|assign(_add|_sub)?)$"
)
_CHANGE_THEIR_OWNER = {
    "append",
    "extend",
    "update",
    "add",
    "insert",
    "pop",
    "remove",
    "clear",
    "sort",
    "fill",
}
_CHANGE_THEIR_OWNER |= {"appendleft", "popleft", "rotate", "reverse"}
_CHANGE_THEIR_OWNER |= {"fit", "train_on_batch", "assign_add", "assign_sub", "set_weights", "load_weights"}


def may_vary(cells: Cells, node: cst.CSTNode) -> bool:
    return any(map(_VARYING.search, _callees(cells, node)))


def may_train(cells: Cells, node: cst.CSTNode) -> bool:
    return any(map(_TRAINING.search, _callees(cells, node)))


def changed_objects(holder: cst.CSTNode) -> list[cst.BaseExpression]:
    """Those that get a new item or attribute, or that a call changes."""
    nodes = list(syntax.walk(holder))
    targets = (each.target for each in nodes if isinstance(each, cst.AssignTarget | cst.AugAssign))
    owners = [each.value for each in targets if isinstance(each, cst.Attribute | cst.Subscript)]
    for call in syntax.find(holder, cst.Call):
        if syntax.method(call) in _CHANGE_THEIR_OWNER or "inplace" in syntax.keywords(call):
            owners += filter(None, [syntax.receiver(call)])
    # A dataset's `shuffle` gives a new one, so that call never stands alone.
    for each in syntax.find(holder, cst.Expr):
        if isinstance(each.value, cst.Call) and syntax.method(each.value) == "shuffle":
            owners += syntax.positional(each.value)[:1]
    return owners


def changed_in_place(holder: cst.CSTNode) -> set[str]:
    return {name for owner in changed_objects(holder) for name in syntax.reads(owner)[:1]} - {"tf", "np"}


def _callees(cells: Cells, node: cst.CSTNode) -> Iterator[str]:
    """Follows the notebook's functions and classes that the code names."""
    waiting = [node]
    seen: set[str] = set()
    while waiting:
        code = waiting.pop()
        for call in syntax.find(code, cst.Call):
            yield cells.qualified(call.func) or syntax.last_name(call.func)
        for name in set(syntax.reads(code)) - seen:
            seen.add(name)
            waiting += (
                each for each in cells.bindings(name) if isinstance(each, cst.FunctionDef | cst.ClassDef)
            )
