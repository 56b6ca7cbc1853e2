"""Turns XLA off for a function or model that it keeps compiling again."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import SAME_STEP
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells
from tfmagic.fixes.editing.compiled_models import model_of, with_option
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_at, set_option, wrappers_of
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = SAME_STEP
_OPTIONS = ("jit_compile", "experimental_compile")
_CAVEAT = "Padding the inputs to a few fixed sizes would let you keep XLA."


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for facts in recording.functions:
        if (facts.jit_function or facts.name) != finding.function or not facts.stats.xla_compiles:
            continue
        definition = definition_at(cells, facts.jit_site, facts.jit_function or "")
        draft = Draft(cells)
        for wrapper in wrappers_of(cells, definition, facts.call_site):
            given = syntax.keywords(wrapper) if isinstance(wrapper, cst.Call) else {}
            for option in given.keys() & _OPTIONS:
                set_option(draft, wrapper, option, None)
        if not draft.is_empty:
            yield draft.candidate(f"Turn XLA off for `{finding.function}`", caveat=_CAVEAT)
        for use in [use for use in recording.keras if use.name == facts.name][:1]:
            # Left out, the option is "auto", which means XLA on a GPU.
            for draft in with_option(cells, use, "jit_compile", "False"):
                yield draft.candidate(f"Turn XLA off for `{model_of(use)}`", caveat=_CAVEAT)
