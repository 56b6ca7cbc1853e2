"""Builds, loads or compiles a model, or builds a dataset, once before the loop."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.functions import own_function
from tfmagic.fixes.editing.hoisting import Destination, destinations, set_up_of
from tfmagic.fixes.editing.redefining import DATASET_METHODS
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording

_TRAINING = ("fit", "train_on_batch", "apply_gradients")
_CARRIES_OVER = "Training now carries over between passes of the loop, so none of them starts afresh."


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    calls = cells.at(site_of(finding), cst.Call)
    if not calls or own_function(finding, recording):
        return
    for call in calls:
        for destination in destinations(cells, call):
            if found := _hoisted(cells, call, destination):
                yield found


def _hoisted(cells: Cells, call: cst.Call, destination: Destination) -> Candidate | None:
    statement, owner = cells.statement(call), syntax.receiver(call)
    is_dataset = syntax.last_name(call.func) in DATASET_METHODS
    called = {syntax.last_name(each.func) for each in syntax.find(destination.before, cst.Call)}
    # With random ops such as dropout, a rehearsal cannot show that this changes the results.
    caveat = "" if is_dataset or called.isdisjoint(_TRAINING) else _CARRIES_OVER
    draft = Draft(cells)
    if is_dataset and syntax.assigned_value(statement):
        name = min(syntax.binds(statement), default="")
    elif isinstance(owner, cst.Name) and not is_dataset:
        name = owner.value
    else:
        # It is built in the middle of the line that uses it.
        made = call if is_dataset else owner
        if not isinstance(made, cst.Call) or not destination.changing.isdisjoint(syntax.reads(made)):
            return None
        name = cells.fresh_name("prepared_dataset" if is_dataset else "prepared_model")
        draft.replace(made, name)
        draft.insert_before(destination.before, syntax.statements(f"{name} = {syntax.code(made)}"))
        return draft.candidate(f"Build the {'dataset' if is_dataset else 'model'} only once", caveat=caveat)
    moving = set_up_of(cells, name, destination)
    bound = syntax.binds(*moving)
    if not moving or (destination.leaves_function and any(map(cells.is_taken, bound))):
        return None
    for line in moving:
        draft.remove(line)
    draft.insert_before(destination.before, moving)
    return draft.candidate(f"{'Build' if name in bound else 'Compile'} `{name}` only once", caveat=caveat)
