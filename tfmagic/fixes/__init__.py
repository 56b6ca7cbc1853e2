"""One file for each rewrite: from a finding, and the source of this and earlier cells, to a new cell.

A rewrite only proposes. Whether its cell is right and faster is for a rehearsal to show.
"""

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.catalogue import has_rewrite, is_a_cost, option_proposals, proposals, with_step_extracted
from tfmagic.fixes.claim import Assumption
from tfmagic.fixes.costly_places import costly_places
from tfmagic.fixes.values import Inquiry

__all__ = [
    "Assumption",
    "Candidate",
    "Inquiry",
    "costly_places",
    "has_rewrite",
    "is_a_cost",
    "option_proposals",
    "proposals",
    "with_step_extracted",
]
