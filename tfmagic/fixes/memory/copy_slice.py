"""Keeps a copy of a small slice, so that the array behind it can be freed."""

from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import Candidates, Lead, syntax

CLAIM = Claim(lasts=True)


def candidates(lead: Lead) -> Candidates:
    is_slices = lead.recording.growth and lead.recording.growth.holder == "slices"
    for call in lead.cells.calls_at(lead.site, "append") if is_slices else ():
        if len(kept := syntax.positional(call)) == 1:
            draft = lead.draft()
            draft.replace(kept[0], f"{syntax.operand(kept[0])}.copy()")
            yield draft.candidate("Keep a copy of the slice", saves_memory=True)
