"""Has a `PyDataset` prepare its batches on several threads."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_WORKERS = (4, 8)
_CAVEAT = "Its `__getitem__` now runs on several threads at once."


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for use in (each for each in recording.keras if each.has_loader and not each.nested):
        for call in (each for each in cells.at(use.site, cst.Call) if syntax.method(each) == use.method):
            if (loader := syntax.argument(call, 0, "x")) is None:
                continue
            for index, workers in enumerate(_WORKERS):
                draft, name = Draft(cells), syntax.dotted(loader) or cells.fresh_name("loader")
                lines = f"{name}.workers = {workers}"
                if not syntax.dotted(loader):
                    lines = f"{name} = {syntax.code(loader)}\n{lines}"
                    draft.replace(loader, name)
                draft.insert_before(cells.statement(call), syntax.statements(lines))
                yield draft.candidate(
                    f"Give `{name}` {workers} workers", caveat=_CAVEAT, needs_proof=True, is_rival=index > 0
                )
