"""Makes the repetitions of `timeit` and `%timeit` the passes of a loop."""

import importlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from tfmagic.probe.core.patches import AnyCallable, Patches
from tfmagic.probe.instrument import Instrument
from tfmagic.probe.loops.loop_markers import LoopMarkers
from tfmagic.probe.loops.passes import LoopTracker

_TIMERS = ("timeit", "IPython.core.magics.execution")


class TimeitHooks(Instrument):
    topic = "the repetitions of `timeit`"

    def __init__(self, tracker: LoopTracker) -> None:
        self._tracker = tracker

    def attach(self, patches: Patches) -> None:
        # IPython may import its magics only when the cell uses one.
        for module in map(importlib.import_module, _TIMERS if "IPython" in sys.modules else _TIMERS[:1]):
            patches.wrap(module.Timer, "timeit", self._around_timeit)

    def _around_timeit(self, original: AnyCallable) -> AnyCallable:
        def timeit(timer: Any, /, *args: Any, **kwargs: Any) -> Any:
            patches = Patches()
            try:
                if self._tracker.state.ledger.owner == threading.get_ident():
                    self._tracker.state.faults.attempt(self.topic, self._mark, timer, patches)
                return original(timer, *args, **kwargs)
            finally:
                patches.undo()

        return timeit

    def _mark(self, timer: Any, patches: Patches) -> None:
        if site := self._tracker.state.locator.here():
            inner = timer.inner
            markers = LoopMarkers(self._tracker, site.file)
            loop = self._tracker.loop(site.file, site.line)
            loop.is_marked = loop.log.is_timed = True

            def timed(repetitions: Iterator[None], clock: AnyCallable) -> Any:
                return inner(markers.timed(site.line, repetitions), clock)

            patches.set(timer, "inner", timed)
