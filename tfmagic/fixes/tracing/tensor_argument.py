"""Passes a Python number or string as a tensor, so that one graph serves every value."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_of
from tfmagic.fixes.tracing.casting import cast_in_arithmetic
from tfmagic.fixes.tracing.python_numbers import as_tensors, dtype_choices
from tfmagic.model.finding import Finding
from tfmagic.model.recording import FunctionFacts, Recording

CLAIM = FEWER_TRACES


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    facts = recording.function(finding.function)
    if facts is None:
        return
    for dtypes in dtype_choices(cells, facts, finding.argument):
        for draft, remark in _drafts(cells, facts, dtypes):
            if as_tensors(draft, facts, site_of(finding), dtypes):
                yield draft.candidate(_title(dtypes) + remark)


def _drafts(cells: Cells, facts: FunctionFacts, dtypes: dict[str, str]) -> Iterator[tuple[Draft, str]]:
    """The function as it is, and then with its integers cast where they meet floats."""
    yield Draft(cells), ""
    draft, definition = Draft(cells), definition_of(cells, facts)
    for path, dtype in dtypes.items():
        if definition and dtype.startswith("int"):
            cast_in_arithmetic(draft, definition.body, path)
    if not draft.is_empty:
        yield draft, ", and cast it where it meets floats"


def _title(dtypes: dict[str, str]) -> str:
    kinds = " and ".join(dict.fromkeys(dtype or "string" for dtype in dtypes.values()))
    passed = " and ".join(f"`{path}`" for path in dtypes)
    if len(dtypes) > 1:
        return f"Pass {passed} as {kinds} tensors"
    return f"Pass {passed} as {'an' if kinds.startswith('int') else 'a'} {kinds} tensor"
