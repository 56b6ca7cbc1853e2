"""One file for each rewrite: from a finding, and the source of this and earlier cells, to a new cell.

A rewrite only proposes. Whether its cell is right and faster is for a rehearsal to show.
"""

from tfmagic.fixes.common.candidate import Candidate
from tfmagic.fixes.common.catalogue import has_rewrite, is_a_cost, options, proposals, with_step_extracted
from tfmagic.fixes.common.claim import Assumption
from tfmagic.fixes.common.openings import openings

__all__ = [
    "Assumption",
    "Candidate",
    "has_rewrite",
    "is_a_cost",
    "openings",
    "options",
    "proposals",
    "with_step_extracted",
]
