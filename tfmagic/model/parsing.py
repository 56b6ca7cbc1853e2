"""Lets tfmagic work on the user's syntax trees without leaving a mark on the interpreter."""

import ast
import contextlib
import copy
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

_MORE_FRAMES = 12_000


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    """Unlike `catch_warnings`, after which Python shows each of its once-only warnings again.

    It sets the whole process's filters aside, so it is only for when none of the user's code runs for real.
    """
    module: Any = warnings
    filters = module.filters
    try:
        module.filters = [("ignore", None, Warning, None, 0)]
        yield
    finally:
        module.filters = filters


class _OneThread(threading.local):
    """Stands for a filter's pattern, and matches nothing unless a thread has set its own `match`."""

    match: Any = ().__contains__


@contextlib.contextmanager
def no_warnings_on_this_thread() -> Iterator[None]:
    """Other threads keep their warnings, and the filters that they set meanwhile."""
    pattern, filters = _OneThread(), vars(warnings)["filters"]
    entry = ("ignore", pattern, Warning, None, 0)
    try:
        pattern.match = type
        filters.insert(0, entry)
        yield
    finally:
        pattern.match = _OneThread.match
        # `catch_warnings` may have copied the list.
        for each in (filters, vars(warnings)["filters"]):
            with contextlib.suppress(ValueError):
                each.remove(entry)


def parse_quietly(source: str, mode: str = "exec") -> Any:
    """The user has seen its warnings already, when the code ran."""
    with no_warnings_on_this_thread():
        return ast.parse(source, mode=mode)


def copy_of(tree: ast.Module) -> ast.Module:
    """All trees share nodes such as `Load`, and IPython's tracebacks hang a whole file's tree on those."""
    shared = ast.expr_context | ast.operator | ast.boolop | ast.unaryop | ast.cmpop
    return copy.deepcopy(tree, {id(node): node for node in ast.walk(tree) if isinstance(node, shared)})


@contextlib.contextmanager
def deep_recursion() -> Iterator[None]:
    """Each `elif` and each term of a sum is one more level of a tree. Run none of the user's code in here."""
    limit = sys.getrecursionlimit()
    try:
        sys.setrecursionlimit(max(limit, _MORE_FRAMES))
        yield
    finally:
        sys.setrecursionlimit(limit)
