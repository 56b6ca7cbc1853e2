"""Decides when a rehearsal has run long enough."""

from collections.abc import Callable
from dataclasses import dataclass

from tfmagic.model.recording import GraphFacts
from tfmagic.model.runs import Run
from tfmagic.model.wording import counted, duration
from tfmagic.probe.core import internals
from tfmagic.probe.core.ledger import COMPILE, OPTIMIZE, TRACE
from tfmagic.probe.core.step_log import StepLog
from tfmagic.probe.core.supervisor import Supervisor
from tfmagic.probe.recorder import Recorder
from tfmagic.probe.rehearsing.replicas import WOULD_RUN_A_COLLECTIVE, is_collective
from tfmagic.probe.rehearsing.writes import WOULD_WRITE, WRITING_OPS
from tfmagic.probe.source.locator import Locator
from tfmagic.run.code.stopping import Stopper
from tfmagic.run.judging.results import Results

ENOUGH = "it had enough steps"
# Either of these gives a median worth quoting: steady steps, and the seconds that they took.
_ENOUGH_STEPS = ((30, 0.5), (10, 2.0), (3, 4.0))
# At the low end of what first runs of unrolled graphs take.
_PREPARING_SECONDS_PER_NODE = 0.0002


@dataclass(frozen=True)
class Limits:
    budget: float
    finish_within: float
    """Go on to the cell's end, where results can be compared whole, if that takes no longer than this."""
    steps: int | None = None
    to_the_end: bool = False
    allowance: float = 0.0
    """Seconds of building graphs that do not count against the budget."""


class RehearsalSupervisor(Supervisor):
    def __init__(
        self, real: Run, limits: Limits, stopper: Stopper, locator: Locator, use_counters: bool
    ) -> None:
        self.recorder = Recorder(locator, self, use_counters=use_counters, depth="lines")
        self.results = Results()
        self.on_progress: Callable[[], None] = lambda: None
        self.reached_step_limit = self.is_compiling = False
        self._real, self._limits, self._stopper = real, limits, stopper
        self._after_real_steps = real.seconds - real.step_log[-1].at if real.step_log else 0.0
        self._first_step: tuple[int, float] | None = None

    @property
    def allowed_seconds(self) -> float:
        """Those spent building graphs so far that do not count."""
        parts = self.recorder.state.ledger.parts
        return min(self._limits.allowance, parts[TRACE] + parts[OPTIMIZE] + parts[COMPILE])

    def after_preparing(self) -> None:
        self.is_compiling = False

    def attend(self, next_step: StepLog | None) -> float:
        # A trace is booked only when it is done.
        is_tracing = internals.tensorflow().inside_function()
        allowed = self._limits.allowance if is_tracing else self.allowed_seconds
        elapsed, stopper = self.recorder.state.elapsed() - allowed, self._stopper
        if stopper.reason:
            stopper.stop(stopper.reason)
        if elapsed > self._limits.budget:
            stopper.stop(f"its budget of {duration(self._limits.budget)} was spent")
        wanted = self.recorder.state.wanted_steps
        if (
            next_step is not None
            and next_step.count
            and (next_step.key == wanted if wanted else next_step is self.recorder.step_log())
        ):
            self._before_step(next_step.count, elapsed)
        self.on_progress()
        return 0.0

    def _before_step(self, done: int, elapsed: float) -> None:
        limits = self._limits
        if limits.steps and done >= limits.steps:
            self.reached_step_limit = True
            self._stopper.stop(f"it had run {counted(done, 'step')}")
        self._first_step = first, first_ended = self._first_step or (done, elapsed)
        steps, seconds = done - first, elapsed - first_ended
        if not steps or limits.steps or limits.to_the_end:
            return
        each = seconds / steps
        remaining = each * (self._real.steps - done) + self._after_real_steps
        is_enough = any(steps >= fewest and seconds >= shortest for fewest, shortest in _ENOUGH_STEPS)
        if is_enough and remaining > min(limits.finish_within, limits.budget - elapsed):
            self._stopper.stop(ENOUGH)
        if elapsed + each > limits.budget:
            self._stopper.stop(f"another step would have overrun its budget of {duration(limits.budget)}")

    def before_first_run(self, graph: GraphFacts) -> None:
        if not WRITING_OPS.isdisjoint(graph.op_types):
            self._stopper.stop(WOULD_WRITE)
        if any(map(is_collective, graph.op_types)):
            self._stopper.stop(WOULD_RUN_A_COLLECTIVE)
        self.is_compiling = graph.uses_xla
        left = self._limits.budget + self._limits.allowance - self.recorder.state.elapsed()
        # Once begun, this cannot be stopped.
        if graph.nodes * _PREPARING_SECONDS_PER_NODE > left:
            self._stopper.stop(f"preparing a graph of {graph.nodes:,} ops would have overrun its budget")

    def saw_result(self, function: str, result: object) -> None:
        self.results.add(function, result)
