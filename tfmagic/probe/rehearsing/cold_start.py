"""Hides the graphs that earlier runs have built, so that a rehearsal pays what a fresh kernel would."""

from typing import Any

from tfmagic.probe.core import internals
from tfmagic.probe.core.patches import AnyCallable, Patches


def hide_traces(patches: Patches) -> None:
    """A new trace has a new name, so Grappler and XLA start cold as well."""
    emptied: dict[int, Any] = {}

    def from_cold(original: AnyCallable) -> AnyCallable:
        def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            for cache in _caches(function):
                if id(cache) not in emptied:
                    emptied[id(cache)] = cache
                    _empty(cache, patches)
            return original(function, *args, **kwargs)

        return call

    for method in ("__call__", "get_concrete_function"):
        patches.wrap(internals.function_class(), method, from_cold)


def _caches(function: Any) -> list[Any]:
    """TensorFlow 2.10 has one for the first call, and one for the later ones."""
    if hasattr(function, "_function_cache"):
        return [function._function_cache]
    owners = (function._stateful_fn, function._stateless_fn)
    return [owner._function_cache for owner in owners if owner is not None]


def _empty(cache: Any, patches: Patches) -> None:
    fresh = type(cache)()
    for name in (each for each in type(cache).__slots__ if hasattr(fresh, each)):
        patches.on_undo(setattr, cache, name, getattr(cache, name))
        setattr(cache, name, getattr(fresh, name))
