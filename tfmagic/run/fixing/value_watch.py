"""Rehearses a cell whose expressions are wrapped in a watch, and digests the values that pass through it."""

import builtins
import contextlib
import functools
import pickle
import time
import zlib
from typing import Any

from tfmagic.fixes.values import WATCH, Inquiry, Seen
from tfmagic.probe.core.patches import Patches
from tfmagic.probe.source.libraries import package_of
from tfmagic.run.code.cell import Cell
from tfmagic.run.code.stopping import Stopper
from tfmagic.run.errors import CannotRehearse
from tfmagic.run.rehearsal import Plan, Rehearser

_BUDGETS, _FEWEST_SECONDS = 0.5, 0.2
_FEWEST_DIGESTS, _MOST_DIGESTS, _MOST_DIGESTING_SECONDS = 3, 5000, 0.3
_MOST_BYTES = 64_000_000


def inquiry_for(rehearser: Rehearser) -> Inquiry:
    # The leads of one search often ask the same.
    return Inquiry(functools.cache(functools.partial(_watched, rehearser)))


def _watched(rehearser: Rehearser, body: str, expressions: int, times: int) -> list[Seen]:
    """What cannot be rehearsed is left unseen."""
    watch = Watch(expressions, times)

    def attach(patches: Patches) -> None:
        patches.set(builtins, WATCH, watch)
        patches.on_undo(watch.stopper.release)

    with contextlib.suppress(CannotRehearse, SyntaxError):
        cell = Cell(rehearser.cell.notebook, body, like=rehearser.cell)
        rehearser.rehearse(Plan(cell, to_the_end=True, budgets=_BUDGETS, set_up=attach))
    return watch.seen


class Watch:
    # AutoGraph leaves alone what has this attribute.
    autograph_info__ = None

    def __init__(self, expressions: int, times: int) -> None:
        self.seen = [Seen() for _ in range(expressions)]
        self.stopper = Stopper()
        self._times, self._wanted = times, expressions
        self._began: dict[int, float] = {}
        self._digesting_seconds = 0.0

    def __call__(self, number: int | None = None, began: float = 0.0, value: object = None) -> object:
        now = time.perf_counter() - self._digesting_seconds
        if number is None:
            return now
        seen = self.seen[number]
        seen.times, seen.seconds = seen.times + 1, seen.seconds + now - began
        seen.share = seen.seconds / max(now - self._began.setdefault(number, began), 1e-9)
        if seen.times == 1:
            _describe(seen, value)
        is_affordable = seen.times <= _MOST_DIGESTS and self._digesting_seconds < _MOST_DIGESTING_SECONDS
        if (is_affordable or seen.times <= _FEWEST_DIGESTS) and len(seen.digests) == seen.times - 1:
            _digest(seen, value)
            self._digesting_seconds = time.perf_counter() - now
        self._wanted -= seen.times == self._times
        if not self._wanted and now - min(self._began.values()) > _FEWEST_SECONDS:
            self.stopper.stop("its values had been seen")
        return value


def _describe(seen: Seen, value: Any) -> None:
    kind = type(value)
    bases = kind.__mro__[:-1]
    seen.classes = frozenset(name for base in bases for name in (base.__name__, package_of(base.__module__)))
    seen.is_used_up = value is None or hasattr(kind, "__next__")
    with contextlib.suppress(Exception):
        seen.shape = tuple(value.shape) if hasattr(kind, "shape") else (len(value),)


def _digest(seen: Seen, value: object) -> None:
    checksum = _Checksum()
    pickler = _Pickler(checksum, protocol=5)
    # Without its memo, equal values give equal bytes whatever parts they share.
    pickler.fast = True
    try:
        pickler.dump(value)
    except Exception:
        if checksum.size <= _MOST_BYTES:
            return
    seen.digests.append(checksum.value)
    seen.sizes.append(checksum.size)


class _Checksum:
    value = size = 0

    def write(self, data: Any) -> None:
        piece = pickle.PickleBuffer(data).raw()
        self.value, self.size = zlib.crc32(piece[:_MOST_BYTES], self.value), self.size + piece.nbytes
        if self.size > _MOST_BYTES:
            raise OverflowError


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A model would be saved to a file, with the time in it.
        if hasattr(type(value), "get_weights"):
            return list, (value.get_weights(),)
        # A view, as of sliding windows, would be copied whole.
        if type(value).__name__ in ("ndarray", "memmap") and value.nbytes > _MOST_BYTES:
            return list, ((value.shape, value.flat[:: 2 * value.nbytes // _MOST_BYTES]),)
        return NotImplemented
