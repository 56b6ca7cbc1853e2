"""Tries XLA on a model or function whose graph takes most of the time."""

from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.compiled_models import model_of, with_option
from tfmagic.fixes.editing.functions import set_options
from tfmagic.fixes.editing.keras_calls import uses_at

CLAIM = Claim("step")
# Less would not repay the compiling.
_FEWEST_SECONDS = 1.5
_CAVEAT = "XLA compiles again for each new shape of the inputs."


def candidates(lead: Lead) -> Candidates:
    run = lead.recording.run
    # XLA draws other random numbers, so nothing could be proved.
    if run.uses_xla or lead.recording.draws_random or run.split.execute < _FEWEST_SECONDS:
        return
    for use, _ in uses_at(lead, "fit", "evaluate", "predict"):
        if compiled := next(with_option(lead.cells, use, "jit_compile", "True"), None):
            yield compiled.candidate(f"Compile `{model_of(use)}` with XLA", caveat=_CAVEAT, needs_proof=True)
    if (facts := lead.own_function) and set_options(draft := lead.draft(), facts, jit_compile="True"):
        yield draft.candidate(f"Compile `{facts.name}` with XLA", caveat=_CAVEAT, needs_proof=True)
