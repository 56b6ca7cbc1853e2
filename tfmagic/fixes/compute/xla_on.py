"""Tries XLA on a model or function whose graph takes most of the time."""

import itertools
from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.compiled_models import model_of, with_option
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_of, own_function, set_option, wrappers_of
from tfmagic.fixes.editing.keras_calls import uses_at
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim("step")
# Less would not repay the compiling.
_FEWEST_SECONDS = 1.5
_CAVEAT = "XLA compiles again for each new shape of the inputs."


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    # XLA draws other random numbers, so nothing could be proved.
    if recording.run.uses_xla or recording.draws_random or recording.run.split.execute < _FEWEST_SECONDS:
        return
    for use, _ in uses_at(finding, recording, cells, "fit", "evaluate", "predict"):
        for draft in itertools.islice(with_option(cells, use, "jit_compile", "True"), 1):
            yield draft.candidate(f"Compile `{model_of(use)}` with XLA", caveat=_CAVEAT, needs_proof=True)
    if facts := own_function(finding, recording):
        draft = Draft(cells)
        for wrapper in wrappers_of(cells, definition_of(cells, facts), facts.call_site):
            set_option(draft, wrapper, "jit_compile", "True")
        if not draft.is_empty:
            yield draft.candidate(f"Compile `{facts.name}` with XLA", caveat=_CAVEAT, needs_proof=True)
