"""Keeps a copy of a small slice, so that the array behind it can be freed."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    is_slices = recording.growth and recording.growth.holder == "slices"
    for call in cells.at(site_of(finding), cst.Call) if is_slices else ():
        if syntax.method(call) == "append" and len(kept := syntax.positional(call)) == 1:
            draft = Draft(cells)
            draft.replace(kept[0], f"{syntax.operand(kept[0])}.copy()")
            yield draft.candidate("Keep a copy of the slice", saves_memory=True)
