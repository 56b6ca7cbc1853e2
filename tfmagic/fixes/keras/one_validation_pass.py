"""Validates on the data once, where `validation_steps` goes through it several times."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.keras_calls import pipeline_of, uses_at, validation_of
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for fit, call in uses_at(finding, recording, cells, "fit"):
        use = validation_of(fit, recording)
        pipeline = use and pipeline_of(use, recording)
        if (
            use
            and pipeline
            and (needed := pipeline.batches_in_the_data)
            and (use.step_limit or 0) >= 2 * needed
        ):
            draft = Draft(cells)
            draft.set_keyword(call, "validation_steps", str(needed))
            yield draft.candidate(
                "Go through the validation data only once",
                caveat=f"{needed:,} is the number of its batches, so change it when the data changes.",
            )
