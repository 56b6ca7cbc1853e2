"""Times the rewrites that change the training."""

import contextlib
from collections.abc import Iterator

from tfmagic import fixes
from tfmagic.fixes import Candidate
from tfmagic.model.fix import Option
from tfmagic.model.wording import counted, duration
from tfmagic.run.errors import CannotRehearse
from tfmagic.run.fixing.search_state import SearchState, why_it_does_not_fit
from tfmagic.run.fixing.timing import seconds_of
from tfmagic.run.fixing.trial import Trial
from tfmagic.run.fixing.write_up import diff_of
from tfmagic.run.judging.speed import is_faster

_GRACE_BUDGETS = 1


def options_for(state: SearchState, original: Trial, best: Trial) -> Iterator[Option]:
    """One for a fault takes the place of its fix. One for a cost goes on top of the best cell."""
    faults = [(original, each) for each in original.alarms if not fixes.is_a_cost(each)]
    costs = filter(fixes.is_a_cost, (*best.alarms, *fixes.costly_places(best.evidence.real)))
    for base, finding in (*faults, *((best, each) for each in costs)):
        for candidates in fixes.option_proposals(finding, base.evidence):
            for candidate in state.guarded(candidates, finding):
                if state.is_out_of_time(_GRACE_BUDGETS):
                    return
                with contextlib.suppress(CannotRehearse, SyntaxError):
                    yield from _timed(state, base, candidate)


def _timed(state: SearchState, base: Trial, candidate: Candidate) -> Iterator[Option]:
    """Nothing if it does not fit in memory, raises or gains too little."""
    if why_it_does_not_fit(candidate):
        return
    reference = state.reference_for(base, candidate)
    state.announce(f"Timing an option: {candidate.title}")
    outcome = reference.rehearse(state.cell_of(candidate))
    timing = base.timing if base.reference is reference else None
    is_on_the_fix = timing is not None and not timing.is_per_step
    before = timing.rewritten if timing and is_on_the_fix else seconds_of(reference.outcome)
    after = seconds_of(outcome)
    if outcome.values is None or outcome.recording.failure or not is_faster(after, before):
        return
    what = f"The first {counted(reference.steps, 'step')}" if reference.steps else "The cell"
    # The real run alone paid for cold caches.
    is_fair = is_on_the_fix or not reference.is_real_run
    other = "with the fix alone" if is_on_the_fix else "in the original" if is_fair else "in your run"
    yield Option(
        candidate.title,
        candidate.cell,
        candidate.changes,
        before / after if is_fair else None,
        f"{what} took {duration(after)}, against {duration(before)} {other}.",
        diff_of(base.cell.body, candidate.cell),
    )
