"""Drops elements before a map has spent work on them."""

from tfmagic.fixes.claim import SAME_ELEMENTS
from tfmagic.fixes.editing import Candidates, Lead, syntax
from tfmagic.fixes.input.pipelines import can_rearrange, detached, rearrange, slow_links

CLAIM = SAME_ELEMENTS


def candidates(lead: Lead) -> Candidates:
    for slow in slow_links(lead):
        later = range(slow.at, len(slow.links))
        end = next((index for index in later if syntax.method(slow.links[index]) != "map"), slow.at)
        *maps, dropping = links = slow.links[slow.at : end + 1]
        method = syntax.method(dropping)
        drops = method in ("filter", "skip", "shard") or slow.pipeline.leaves_unused(slow.stage)
        if maps and drops and slow.stage_of(end) and can_rearrange(lead.cells, links):
            draft = lead.draft()
            rearrange(draft, links, [detached(link) for link in (dropping, *maps)])
            # A filter may test what the map has changed.
            is_a_guess = method in ("filter", "shuffle")
            yield draft.candidate(f"Put `{method}` before `{slow.stage.name}`", needs_proof=is_a_guess)
