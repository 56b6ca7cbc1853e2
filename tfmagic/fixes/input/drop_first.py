"""Drops elements before a map has spent work on them."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import SAME_ELEMENTS
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.input.pipelines import can_rearrange, detached, rearrange, slow_links
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = SAME_ELEMENTS


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for slow in slow_links(recording, cells):
        later = range(slow.at, len(slow.links))
        end = next((index for index in later if syntax.method(slow.links[index]) != "map"), slow.at)
        *maps, dropping = links = slow.links[slow.at : end + 1]
        method = syntax.method(dropping)
        drops = method in ("filter", "skip", "shard") or slow.pipeline.leaves_unused(slow.stage)
        if maps and drops and slow.stage_of(end) and can_rearrange(cells, links):
            draft = Draft(cells)
            rearrange(draft, links, [detached(each) for each in (dropping, *maps)])
            # A filter may test what the map has changed.
            yield draft.candidate(
                f"Put `{method}` before `{slow.stage.name}`", needs_proof=method in ("filter", "shuffle")
            )
