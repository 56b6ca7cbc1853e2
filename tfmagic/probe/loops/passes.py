"""Times the passes of the user's own loops, and their waits for the next item."""

import dataclasses
import math
from collections.abc import Iterator

from tfmagic.model.recording import Recording
from tfmagic.model.site import Site
from tfmagic.probe.core.ledger import EXECUTE, INPUT, SYNC
from tfmagic.probe.core.step_log import StepLog
from tfmagic.probe.instrument import Instrument
from tfmagic.probe.state import ProbeState

_WINDOW = 64
# Timing a pass takes a few microseconds, which below this length would show in the loop's speed.
_QUICK_PASS_SECONDS = 0.0005
_NOTABLE_WAIT_SECONDS = 0.00003
# A loop that has done little but call graphs for this long has no slow line to find.
_PASSES_TO_TRUST, _LITTLE_PYTHON = 128, 0.2


class Loop:
    def __init__(self, site: Site, log: StepLog) -> None:
        self.site, self.log = site, log
        self.is_marked = False
        self.is_quick = self.is_trusted = False
        self.steps_when_let_go: tuple[int, dict[StepLog, int]] | None = None
        """Its passes, and the steps of each log, when it was last timed."""
        self.can_wait = True
        """False where the next item is known to need none of the user's Python."""
        self.calls_next = False
        self.seconds = self.python_seconds = 0.0
        self.length: int | None = None
        self.passes = 0
        self.began: tuple[float, list[float]] | None = None
        self.body_began = (0, 0)
        self.follows_step = False
        self.body_is_idle = False
        self.window_seconds = self.window_wait = 0.0
        self.window_steps = 0
        self.calls_before_wait = self.gradients_before = 0

    @property
    def is_let_go(self) -> bool:
        return self.is_quick or self.is_trusted

    def end_window(self) -> None:
        has_no_steps_of_its_own = self.window_steps < _WINDOW // 2
        self.is_quick = (
            has_no_steps_of_its_own
            and self.window_seconds < _WINDOW * _QUICK_PASS_SECONDS
            and self.window_wait < _WINDOW * _NOTABLE_WAIT_SECONDS
        )
        self.seconds += self.window_seconds
        self.is_trusted = (
            has_no_steps_of_its_own
            and self.passes >= _PASSES_TO_TRUST
            and self.python_seconds < _LITTLE_PYTHON * self.seconds
            and not (self.can_wait or self.calls_next)
        )
        if self.passes == _WINDOW:
            # Tracing and compiling would make any Python look little.
            self.seconds = self.python_seconds = 0.0
        self.window_seconds = self.window_wait = self.window_steps = 0

    def has_one_step_a_pass(self, log: StepLog) -> bool:
        passes, counts = self.steps_when_let_go or (self.passes, {log: log.count})
        return abs(passes - counts.get(log, 0)) <= 1


class LoopTracker(Instrument):
    topic = "the passes of loops"

    def __init__(self, state: ProbeState) -> None:
        self.state = state
        self.loops: dict[tuple[str, int], Loop] = {}
        self.running: list[Loop] = []
        self.waiting: Loop | None = None
        self.left_early: list[Loop] = []
        """The loops that were running when an error, a stop or a `break` last ended one."""

    def loop(self, file: str, line: int) -> Loop:
        if (file, line) not in self.loops:
            site = self.state.locator.site(file, line)
            name = f"on line {line}" + (f" of {site.place}" if site.place else "")
            self.loops[file, line] = Loop(site, self.state.step_log("loop", name, site))
        return self.loops[file, line]

    def begin_pass(self, loop: Loop) -> None:
        ledger = self.state.ledger
        if ledger.clock() >= self.state.due:
            self.state.attend(loop.log)
        self.state.ledger.settle()
        loop.began = (ledger.clock(), ledger.parts.copy())
        loop.calls_before_wait, loop.gradients_before = ledger.calls, ledger.gradients
        loop.body_began = ledger.work()

    def end_wait(self, loop: Loop) -> None:
        """The loop has its next item. What it took to make it, eager ops included, was a wait for input."""
        ledger, parts = self.state.ledger, self.state.ledger.parts
        loop.body_began = ledger.work()
        # An iterator that calls models, or feeds a loop without TensorFlow work, is the work and not its
        # input.
        if loop.began is None or ledger.calls != loop.calls_before_wait or loop.body_is_idle:
            return
        start, before = loop.began
        self.state.ledger.settle()
        # The ops of the first pass also pay for starting TensorFlow and its kernels.
        if loop.passes:
            parts[EXECUTE], parts[SYNC] = before[EXECUTE], before[SYNC]
        waited = ledger.clock() - start - sum(parts) + sum(before)
        parts[INPUT] += waited
        loop.window_wait += waited
        if waited > _NOTABLE_WAIT_SECONDS:
            self.state.input_waits.add(loop.site, waited, "python")

    def end_pass(self, loop: Loop) -> None:
        if loop.began is None:
            return
        self.state.ledger.settle()
        ledger, (start, before), loop.began = self.state.ledger, loop.began, None
        now, (ops, calls) = ledger.clock(), ledger.work()
        ops, calls = ops - loop.body_began[0], calls - loop.body_began[1]
        loop.passes += 1
        loop.body_is_idle = not (ops or calls)
        is_step = bool(ops or calls) if loop.log.key == self.state.wanted_steps else bool(ops and not calls)
        if is_step:
            if not loop.follows_step:
                loop.log.begin(start, before)
            loop.log.end(now)
            loop.log.gradients += ledger.gradients > loop.gradients_before
            loop.window_steps += 1
        loop.follows_step = is_step
        loop.window_seconds += now - start
        loop.python_seconds += now - start - sum(ledger.parts) + sum(before)
        if not loop.passes % _WINDOW:
            loop.end_window()
            counts = {log: log.count for log in self.state.step_logs.values()}
            loop.steps_when_let_go = (loop.passes, counts) if loop.is_let_go else None

    def leave(self, loop: Loop) -> None:
        loop.began, loop.follows_step = None, False

    def add_facts(self, recording: Recording, steps: StepLog | None, detailed: bool) -> Recording:
        if steps is None or steps.kind == "keras":
            return recording
        run = dataclasses.replace(recording.run, expected_steps=self._expected_steps(steps))
        return dataclasses.replace(recording, run=run)

    def _expected_steps(self, log: StepLog) -> int | None:
        """The product of the lengths of the running loops, if each pass of the innermost is one step."""
        for loops in self._nestings():
            lengths = [loop.length for loop in loops if loop.length is not None]
            if len(lengths) == len(loops) and loops[-1].has_one_step_a_pass(log):
                total = math.prod(lengths)
                return total if total >= log.count else None
        return None

    def _nestings(self) -> Iterator[list[Loop]]:
        running = max(list(self.running), self.left_early, key=len)
        return (running[:depth] for depth in range(len(running), 0, -1))
