"""Turns XLA off for a function or model that it keeps compiling again."""

import libcst as cst

from tfmagic.fixes.claim import SAME_STEP
from tfmagic.fixes.editing import Candidates, Lead, syntax
from tfmagic.fixes.editing.compiled_models import model_of, with_option
from tfmagic.fixes.editing.functions import definition_at, set_option, wrappers_of

CLAIM = SAME_STEP
_OPTIONS = ("jit_compile", "experimental_compile")
_CAVEAT = "Padding the inputs to a few fixed sizes would let you keep XLA."


def candidates(lead: Lead) -> Candidates:
    for facts in lead.recording.functions:
        if (facts.jit_function or facts.name) != lead.finding.function or not facts.stats.xla_compiles:
            continue
        definition = definition_at(lead.cells, facts.jit_site, facts.jit_function or "")
        draft = lead.draft()
        for wrapper in wrappers_of(lead.cells, definition, facts.call_site):
            given = syntax.keywords(wrapper) if isinstance(wrapper, cst.Call) else {}
            for option in given.keys() & _OPTIONS:
                set_option(draft, wrapper, option, None)
        if not draft.is_empty:
            yield draft.candidate(f"Turn XLA off for `{lead.finding.function}`", caveat=_CAVEAT)
        for use in [use for use in lead.recording.keras if use.name == facts.name][:1]:
            # Left out, the option is "auto", which means XLA on a GPU.
            for draft in with_option(lead.cells, use, "jit_compile", "False"):
                yield draft.candidate(f"Turn XLA off for `{model_of(use)}`", caveat=_CAVEAT)
