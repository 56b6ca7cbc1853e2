"""An option: 16-bit arithmetic on a GPU. The clock tells whether the GPU has units for it."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.keras_calls import uses_at
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    is_on_a_gpu = recording.devices and any(each.startswith("GPU") for each in recording.devices.used)
    # A layer takes the policy when it is made, and only `fit` scales the loss by itself.
    is_in_time = recording.models and any(uses_at(finding, recording, cells, "fit"))
    if is_on_a_gpu and is_in_time and not any(cells.mentioning("mixed_precision")):
        draft = Draft(cells)
        draft.prepend(f'{draft.keras}.mixed_precision.set_global_policy("mixed_float16")')
        yield draft.candidate(
            "Train in mixed precision",
            changes=(
                "Layers compute with 16 bits, also in models that you build later, so the numbers differ a "
                'little. Give the last layer `dtype="float32"`.'
            ),
        )
