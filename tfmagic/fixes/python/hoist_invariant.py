"""Works out once what a loop, a generator or a function works out again and again from the same values."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.editing.effects import changed_in_place, may_train, may_vary
from tfmagic.fixes.editing.hoisting import Destination, destinations, set_up_of
from tfmagic.fixes.editing.redefining import DATASET_METHODS
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.model.site import Site
from tfmagic.model.wording import shorten

# These act, or read state that other lines change without binding a name.
_NEVER = {"fit", "train_on_batch", "apply_gradients", "minimize", "run", "eval", "numpy", "result", "print"}
_NEVER |= {"append", "extend", "update", "write", "save", "sleep", "open", "read", "iter", "zip", "enumerate"}
_NEVER |= {"GradientTape", "gradient", "step", "reset"}
# These give the same for as long as nothing changes a model's weights.
_USE_WEIGHTS = {"predict", "predict_on_batch", "evaluate", "test_on_batch", "get_weights"}
_TOO_CHEAP = {"len", "range", "int", "float", "str", "dict", "set"}
_MOST_SITES = 3


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    # A pipeline that is built only once can fill a cache.
    is_a_pipeline = finding.code == "repeated-input-work"
    if is_a_pipeline and not any(stage.builds > 1 for each in recording.pipelines for stage in each.stages):
        return
    # Building the same ops or loading the same file again can only give the same.
    is_certain = finding.code == "growing-graph" or any(
        each.files == 1 and each.site.source == finding.source for each in recording.models
    )
    for calls in _calls_to_try(site_of(finding), recording, cells):
        for destination in destinations(cells, calls[0]):
            if found := _hoisted(cells, calls, destination, is_certain):
                yield dataclasses.replace(found, is_a_first_half=is_a_pipeline)
                break


def _calls_to_try(
    site: Site | None, recording: Recording, cells: Cells
) -> Iterator[Sequence[cst.BaseExpression]]:
    """On the line, then where its function is called, then on the lines that feed the same wait."""
    on_the_line = cells.at(site, cst.BaseExpression)  # type: ignore[type-abstract]
    own = [each for each in on_the_line if isinstance(each, cst.Call | cst.ListComp | cst.DictComp)]
    yield from [own] if own else []
    if function := own and cells.function_around(own[0]):
        calls = (call for cell in cells.mentioning(function.name.value) for call in cell.find(cst.Call))
        yield from ([call] for call in calls if syntax.dotted(call.func) == function.name.value)
    for line in [each for each in recording.lines if each.within][:_MOST_SITES]:
        found = cells.at(line.site, cst.BaseExpression)  # type: ignore[type-abstract]
        if values := [each for each in found if isinstance(each, cst.Call | cst.Subscript)]:
            yield values


def _hoisted(
    cells: Cells, values: Sequence[cst.BaseExpression], destination: Destination, is_certain: bool
) -> Candidate | None:
    changing = destination.changing | changed_in_place(destination.before)
    draft, statement = Draft(cells), cells.statement(values[0])
    traits = {"needs_proof": not is_certain, "caveat": _caveat(destination)}
    if (value := syntax.assigned_value(statement)) in values and len(names := syntax.binds(statement)) == 1:
        (name,) = names
        moving = set_up_of(cells, name, destination._replace(changing=changing))
        bound = syntax.binds(*moving)
        clashes = destination.leaves_function and any(map(cells.is_taken, bound))
        if not bound.isdisjoint(changed_in_place(destination.before) - _only_set_up(moving)):
            return None
        if moving and not clashes and all(_can_move(cells, each, destination) for each in moving):
            for line in moving:
                draft.remove(line)
            draft.insert_before(destination.before, moving)
            return _candidate(draft, f"{_verb(value)} `{name}`", moving, traits)
    inside = (each for each in values if destination.before in cells.holders(each))
    changing |= syntax.comprehension_targets(statement)
    fixed = (each for each in inside if changing.isdisjoint(syntax.reads(each)))
    movable = (each for each in fixed if _can_move(cells, each, destination))
    value = next((each for each in movable if _is_a_value(cells, each, destination)), None)
    if value is None:
        return None
    name = cells.fresh_name("loaded_model" if _verb(value) == "Load" else "prepared")
    draft.replace(value, name)
    draft.insert_before(destination.before, syntax.statements(f"{name} = {syntax.operand(value)}"))
    what = shorten(" ".join(syntax.code(value).split()), 50)
    return _candidate(draft, f"{_verb(value)} `{what}`", [value], traits)


def _candidate(
    draft: Draft, doing: str, moved: Sequence[cst.CSTNode], traits: Mapping[str, object]
) -> Candidate:
    # Weights may change only late, and by a way that the text does not show.
    uses_weights = any(syntax.called(each) & _USE_WEIGHTS for each in moved)
    return draft.candidate(f"{doing} only once", regroups_steps=uses_weights, **traits)


def _can_move(cells: Cells, node: cst.CSTNode, destination: Destination) -> bool:
    # Between the calls of a function, anything may train.
    is_stale = not syntax.called(node).isdisjoint(_USE_WEIGHTS) and (
        destination.leaves_function or may_train(cells, destination.before)
    )
    return syntax.called(node).isdisjoint(_NEVER) and not is_stale and not may_vary(cells, node)


def _is_a_value(cells: Cells, node: cst.BaseExpression, destination: Destination) -> bool:
    """Not a call that is made for its effect, nor what the loop runs over."""
    if isinstance(node, cst.Call) and syntax.dotted(node.func) in _TOO_CHEAP:
        return False
    headings = [getattr(destination.before, "iter", None), *getattr(destination.before, "decorators", ())]
    is_in_heading = any(each in headings for each in (node, *cells.holders(node)))
    return not is_in_heading and not isinstance(
        cells.parent(node), cst.Expr | cst.AssignTarget | cst.WithItem
    )


def _only_set_up(moving: list[cst.BaseStatement]) -> set[str]:
    """Such as a model whose `add` calls move with it."""
    return {name for line in moving for name in changed_in_place(line)}


def _verb(value: cst.BaseExpression | None) -> str:
    method = syntax.method(value) if isinstance(value, cst.Call) else ""
    return "Load" if "load" in method.lower() else "Build" if method in DATASET_METHODS else "Compute"


def _caveat(destination: Destination) -> str:
    return "If what it is made from changes later, run the cell again." * destination.leaves_function
