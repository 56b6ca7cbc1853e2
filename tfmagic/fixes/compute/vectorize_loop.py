"""Replaces a Python loop over rows or elements with the ops that do its work on all of them at once."""

import ast
import contextlib
from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.compute.lifting import CannotLift, Way
from tfmagic.fixes.compute.row_loops import Manner, without_comprehensions, without_loop
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, costly_sites
from tfmagic.fixes.editing.compiled_models import draft_for
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.effects import may_train, may_vary
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)
# With whether it keeps dimensions, and whether it is mapped.
_WAYS = (
    ("Work on the whole batch", False, False),
    ("Work on the whole batch, with columns that broadcast,", True, False),
    ("Use `tf.vectorized_map`", False, True),
)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    """The outermost loop first, which takes those inside it along."""
    sites = costly_sites(finding, recording)
    loops = (each for site in sites for kind in (cst.For, cst.ListComp) for each in cells.at(site, kind))
    for statement in dict.fromkeys(map(cells.statement, loops)):
        if may_vary(cells, statement) or may_train(cells, statement):
            continue
        function = cells.function_around(statement)
        where = f" in `{function.name.value}`" if function else ""
        for how, keeps_dims, is_mapped in _WAYS:
            draft = draft_for(cells, statement)
            with contextlib.suppress(CannotLift):
                _replace(draft, statement, Manner(Way(draft.tf, keeps_dims), is_mapped, function is None))
                yield draft.candidate(f"{how} in place of the loop over rows{where}", needs_proof=True)


def _replace(draft: Draft, statement: cst.BaseStatement, manner: Manner) -> None:
    """Raises CannotLift."""
    block = draft.cells.siblings(statement)
    trees = [ast.parse(syntax.code(each)).body for each in block]
    if any(len(each) != 1 for each in trees):
        raise CannotLift
    old, at = [each for (each,) in trees], block.index(statement)
    if isinstance(statement, cst.For):
        new = without_loop(old, at, manner)
    else:
        new = [[without_comprehensions(each, manner) if each is old[at] else each] for each in old]
    if new[at] == [old[at]]:
        raise CannotLift
    for line, before, after in zip(block, old, new, strict=True):
        assert isinstance(line, cst.BaseStatement)
        if not after:
            draft.remove(line)
        elif after != [before]:
            draft.exchange(line, syntax.statements("\n".join(map(ast.unparse, after))))
