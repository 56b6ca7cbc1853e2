"""Options: rewrites that are faster because they change the training."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_at
from tfmagic.fixes.editing.keras_calls import pipeline_of, set_argument, uses_at, validation_of
from tfmagic.fixes.input.loaders import cached_loaders
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_MOST_EPOCHS_APART, _BATCHES_APART = 5, 10


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    ways = {
        "small-batches": larger_batch,
        "slow-validation": _validating_less,
        "slow-callback": _calling_less,
        "repeated-input-work": _keeping_the_batches,
    }
    return ways[finding.code](finding, recording, cells)


def _keeping_the_batches(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    return cached_loaders(recording, cells, shuffled_too=True)


def larger_batch(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for use, call in uses_at(finding, recording, cells, "fit"):
        pipeline, data = pipeline_of(use, recording), syntax.argument(call, 0, "x")
        is_arrays = syntax.argument(call, 1, "y") is not None
        now = (use.batch_size or 32) if is_arrays else pipeline and pipeline.batch_size
        if not now or data is None or use.step_limit:
            continue
        draft, size = Draft(cells), max(64, 4 * now)
        if is_arrays:
            set_argument(draft, call, 2, "batch_size", str(size))
        else:
            draft.replace(data, f"{syntax.operand(data)}.rebatch({size})")
        yield draft.candidate(
            f"Train with batches of {size} in place of {now}",
            changes="Each epoch has fewer updates, so it may take more epochs or a higher learning rate.",
            regroups_steps=True,
            batch_factor=size / now,
        )


def _validating_less(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for use, call in uses_at(finding, recording, cells, "fit"):
        epochs = use.epochs // use.calls
        # The last epoch has to be among those that are validated.
        apart = next((each for each in range(_MOST_EPOCHS_APART, 1, -1) if epochs % each == 0), epochs)
        if validation_of(use, recording) and apart > 1 and "validation_freq" not in syntax.keywords(call):
            draft = Draft(cells)
            draft.set_keyword(call, "validation_freq", str(apart))
            yield draft.candidate(
                f"Validate after every {apart} epochs",
                changes="The history gets fewer validation scores, and so do callbacks that watch them.",
            )


def _calling_less(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for callback in sorted(recording.callbacks, key=lambda each: -each.seconds)[:1]:
        hook = definition_at(cells, callback.site)
        if not isinstance(hook, cst.FunctionDef) or not isinstance(hook.body, cst.IndentedBlock):
            continue
        unit = next((each for each in ("batch", "epoch") if each in hook.name.value), None)
        if unit and len(parameters := syntax.parameters(hook)) > 1:
            draft, apart = Draft(cells), _BATCHES_APART if unit == "batch" else _MOST_EPOCHS_APART
            draft.insert_before(
                hook.body.body[0], syntax.statements(f"if {parameters[1]} % {apart}:\n    return")
            )
            yield draft.candidate(
                f"Run `{callback.name}` on every {apart}th {unit}",
                changes=f"Whatever it records, shows or adjusts, it now does on one {unit} in {apart}.",
            )
