"""Lets TensorFlow open the varying dimensions by itself. Unlike a signature, this allows Python arguments."""

from collections.abc import Iterator

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import definition_of, own_function, set_option, wrappers_of
from tfmagic.fixes.tracing.open_shapes import read_shapes_at_run_time
from tfmagic.fixes.tracing.python_numbers import as_tensors, dtype_choices
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

CLAIM = Claim("step", frozenset({"steady values"}), lasts=True)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    facts = own_function(finding, recording)
    if facts is None:
        return
    definition = definition_of(cells, facts)
    wrappers = wrappers_of(cells, definition, facts.call_site)
    # No shape is opened for as long as a Python number makes every call a new one.
    for dtypes in dtype_choices(cells, facts, None) or [{}]:
        for reads_shapes in (False, True) if wrappers else ():
            draft, title = Draft(cells), f"Give `{facts.name}` `reduce_retracing=True`"
            for wrapper in wrappers:
                set_option(draft, wrapper, "reduce_retracing", "True")
            if dtypes and as_tensors(draft, facts, site_of(finding), dtypes):
                title += "".join(f", pass `{path}` as {dtype or 'string'}" for path, dtype in dtypes.items())
            if reads_shapes:
                read_shapes_at_run_time(draft, definition)
            yield draft.candidate(title + ", and use `tf.shape`" * reads_shapes)
