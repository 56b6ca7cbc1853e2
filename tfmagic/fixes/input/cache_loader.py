"""Caches what a library's loader, such as `image_dataset_from_directory`, gives."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import KEPT_ELEMENTS
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.input.loaders import cached_loaders
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = KEPT_ELEMENTS


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    return cached_loaders(recording, cells, shuffled_too=False)
