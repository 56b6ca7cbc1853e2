"""What every rewrite edits with: the notebook's cells, drafts, and redefining and putting back."""

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.lead import Candidates, Lead

__all__ = ["Candidates", "Cells", "Draft", "Lead", "syntax"]
