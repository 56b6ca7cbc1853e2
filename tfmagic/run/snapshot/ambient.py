"""The state that any cell can change without naming it: random streams, the environment, library defaults."""

import decimal
import functools
import gc
import logging
import os
import random
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from tfmagic.probe.rehearsing import native_objects
from tfmagic.run.snapshot import restorers
from tfmagic.run.snapshot.restorers import Restorer

_LOGGER_ATTRIBUTES = ("handlers", "disabled", "propagate")


def _set_environment(saved: dict[str, str]) -> None:
    for name in os.environ.keys() - saved.keys():
        del os.environ[name]
    os.environ.update(saved)


def ambient_state() -> Iterator[tuple[Restorer, Any]]:
    """As it is now. Imports add to it, so it is asked for again after the real run."""
    yield restorers.PYTHON_RANDOM, random
    yield restorers.LIST, sys.path
    yield from ((restorers.ATTRIBUTE, (sys, name)) for name in ("stdout", "stderr"))
    yield restorers.SETTING, (os.getcwd, os.chdir)
    yield restorers.SETTING, (os.environ.copy, _set_environment)
    yield restorers.SETTING, (gc.isenabled, lambda enabled: gc.enable() if enabled else gc.disable())
    yield restorers.SETTING, (lambda: logging.root.manager.disable, logging.disable)
    yield restorers.LIST, vars(logging)["_handlerList"]
    yield restorers.DICT, vars(logging)["_handlers"].data
    for logger in (logging.root, *logging.root.manager.loggerDict.copy().values()):
        if isinstance(logger, logging.Logger):
            yield from ((restorers.ATTRIBUTE, (logger, name)) for name in _LOGGER_ATTRIBUTES)
            yield from ((restorers.LIST, each) for each in (logger.handlers, logger.filters))
            for handler in logger.handlers:
                yield from ((restorers.ATTRIBUTE, (handler, name)) for name in ("level", "formatter"))
            yield restorers.SETTING, (functools.partial(getattr, logger, "level"), logger.setLevel)
    yield restorers.SETTING, (sys.getrecursionlimit, sys.setrecursionlimit)
    # Python keeps whole microseconds, and rounds down.
    yield restorers.SETTING, (sys.getswitchinterval, lambda seconds: sys.setswitchinterval(seconds + 1e-7))
    yield (
        restorers.SETTING,
        (lambda: decimal.getcontext().prec, lambda digits: setattr(decimal.getcontext(), "prec", digits)),
    )
    yield restorers.LIST, warnings.filters
    yield from _of_libraries()
    yield from ((restorers.ATTRIBUTE, slot) for slot in native_objects.global_slots())
    yield from ((restorers.DICT, registry) for registry in native_objects.registries())
    yield from ((restorers.SETTING, accessors) for accessors in native_objects.settings())


def _of_libraries() -> Iterator[tuple[Restorer, Any]]:
    if np := sys.modules.get("numpy"):
        yield restorers.NUMPY_RANDOM, np.random
        yield restorers.SETTING, (np.geterr, lambda saved: np.seterr(**saved))
        yield restorers.SETTING, (np.get_printoptions, _by_keyword(np.set_printoptions))
    if matplotlib := sys.modules.get("matplotlib"):
        yield restorers.DICT, matplotlib.rcParams
    if pandas := sys.modules.get("pandas._config.config"):
        for key in pandas._registered_options.keys() - pandas._deprecated_options.keys():
            yield (
                restorers.SETTING,
                (functools.partial(pandas.get_option, key), functools.partial(pandas.set_option, key)),
            )
    if sklearn := sys.modules.get("sklearn"):
        yield restorers.SETTING, (sklearn.get_config, _by_keyword(sklearn.set_config))
    if cv2 := sys.modules.get("cv2"):
        yield restorers.SETTING, (cv2.getNumThreads, cv2.setNumThreads)
    if jax := sys.modules.get("jax"):
        for key in ("jax_enable_x64", "jax_disable_jit", "jax_debug_nans"):
            yield (
                restorers.SETTING,
                (functools.partial(getattr, jax.config, key), functools.partial(jax.config.update, key)),
            )
    if torch := sys.modules.get("torch"):
        yield Restorer(lambda _: torch.get_rng_state(), lambda _, saved: torch.set_rng_state(saved)), None
        yield restorers.SETTING, (torch.is_grad_enabled, torch.set_grad_enabled)


def _by_keyword(setter: Any) -> Any:
    return lambda saved: setter(**{key: value for key, value in saved.items() if key != "override_repr"})


def ambient_objects() -> list[object]:
    return [vars(owner).get(name) for owner, name in native_objects.global_slots()]
