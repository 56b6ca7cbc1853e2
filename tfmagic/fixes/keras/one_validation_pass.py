"""Validates on the data once, where `validation_steps` goes through it several times."""

from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.keras_calls import pipeline_of, uses_at, validation_of


def candidates(lead: Lead) -> Candidates:
    for fit, call in uses_at(lead, "fit"):
        use = validation_of(fit, lead.recording)
        pipeline = use and pipeline_of(use, lead.recording)
        needed = pipeline.batches_in_the_data if pipeline else None
        if use and needed and (use.step_limit or 0) >= 2 * needed:
            draft = lead.draft()
            draft.set_keyword(call, "validation_steps", str(needed))
            caveat = f"{needed:,} is the number of its batches, so change it when the data changes."
            yield draft.candidate("Go through the validation data only once", caveat=caveat)
