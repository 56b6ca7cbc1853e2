"""Passes a Python number or string as a tensor, so that one graph serves every value."""

from tfmagic.fixes.claim import FEWER_TRACES
from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.functions import definition_of
from tfmagic.fixes.tracing.casting import cast_in_arithmetic
from tfmagic.fixes.tracing.python_numbers import as_tensors, dtype_choices

CLAIM = FEWER_TRACES


def candidates(lead: Lead) -> Candidates:
    if (facts := lead.facts) is None:
        return
    definition = definition_of(lead.cells, facts)
    for dtypes in dtype_choices(lead.cells, facts, lead.finding.argument):
        if as_tensors(draft := lead.draft(), facts, lead.site, dtypes):
            yield draft.candidate(_title(dtypes))
            for path, dtype in dtypes.items():
                if definition and dtype.startswith("int"):
                    cast_in_arithmetic(draft, definition.body, path)
            yield draft.candidate(f"{_title(dtypes)}, and cast it where it meets floats")


def _title(dtypes: dict[str, str]) -> str:
    kinds = " and ".join(dict.fromkeys(dtype or "string" for dtype in dtypes.values()))
    passed = " and ".join(f"`{path}`" for path in dtypes)
    if len(dtypes) > 1:
        return f"Pass {passed} as {kinds} tensors"
    return f"Pass {passed} as {'an' if kinds.startswith('int') else 'a'} {kinds} tensor"
