"""Lets tfmagic work on the user's syntax trees without leaving a mark on the interpreter."""

import ast
import contextlib
import copy
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

_MORE_FRAMES = 12_000


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    """Only while no real run goes on. After `catch_warnings`, Python shows once-only warnings again."""
    module: Any = warnings
    filters = module.filters
    try:
        module.filters = [("ignore", None, Warning, None, 0)]
        yield
    finally:
        module.filters = filters


@contextlib.contextmanager
def no_warnings_from(modules: str) -> Iterator[None]:
    """For any thread: the filters that the user's code sets meanwhile stay."""
    entry, filters = ("ignore", None, Warning, re.compile(modules), 0), vars(warnings)["filters"]
    try:
        filters.insert(0, entry)
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(entry)


def parse_quietly(source: str, mode: str = "exec") -> Any:
    """The user has seen its warnings already, when the code ran."""
    with no_warnings_from("<tfmagic>"):
        return ast.parse(source, "<tfmagic>", mode)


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
