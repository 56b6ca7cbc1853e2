"""Has Keras take several short steps in each call of its graph."""

from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.compiled_models import with_option
from tfmagic.fixes.editing.keras_calls import uses_at

_NUMBERS = (16, 64)
_FEWEST_BATCHES, _LONGEST_STEP_SECONDS = 300, 0.004
_CAVEAT = "Callbacks and the progress bar now hear of every {}th batch only."


def candidates(lead: Lead) -> Candidates:
    for use, _ in uses_at(lead, "fit"):
        is_short = use.batches >= _FEWEST_BATCHES and use.step_seconds <= _LONGEST_STEP_SECONDS * use.batches
        if not is_short or use.callbacks or use.run_eagerly:
            continue
        fitting = (number for number in _NUMBERS if number <= use.batches / max(1, use.epochs))
        for index, number in enumerate(fitting):
            if draft := next(with_option(lead.cells, use, "steps_per_execution", str(number)), None):
                yield draft.candidate(
                    f"Take {number} steps in each call of the graph",
                    caveat=_CAVEAT.format(number),
                    needs_proof=True,
                    regroups_steps=True,
                    regroups_calls=True,
                    is_rival=index > 0,
                )
