"""Finds the rules: a module of a family that has a RULE is one."""

import functools
import importlib
import pkgutil
from pathlib import Path

from tfmagic.rules.engine.rule import Rule


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    """In the order of their codes."""
    found = pkgutil.walk_packages([str(Path(__file__).parent)], "tfmagic.rules.")
    modules = (importlib.import_module(module.name) for module in found)
    rules = (module.RULE for module in modules if hasattr(module, "RULE"))
    return tuple(sorted(rules, key=lambda rule: rule.code))
