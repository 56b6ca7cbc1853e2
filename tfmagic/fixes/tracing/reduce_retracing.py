"""Lets TensorFlow open the varying dimensions by itself. Unlike a signature, this allows Python arguments."""

from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import Candidates, Lead
from tfmagic.fixes.editing.functions import set_options
from tfmagic.fixes.tracing.open_shapes import with_open_shapes
from tfmagic.fixes.tracing.python_numbers import as_tensors, dtype_choices

CLAIM = Claim("step", frozenset({"steady values"}), lasts=True)


def candidates(lead: Lead) -> Candidates:
    if (facts := lead.own_function) is None:
        return
    # No shape is opened for as long as a Python number makes every call a new one.
    for dtypes in dtype_choices(lead.cells, facts, None) or [{}]:
        draft, title = lead.draft(), f"Give `{facts.name}` `reduce_retracing=True`"
        if dtypes and as_tensors(draft, facts, lead.site, dtypes):
            title += "".join(f", pass `{path}` as {dtype or 'string'}" for path, dtype in dtypes.items())
        if set_options(draft, facts, reduce_retracing="True"):
            yield from with_open_shapes(draft, facts, title)
