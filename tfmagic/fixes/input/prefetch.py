"""Lets a tf.data pipeline work ahead of the steps, and in parallel."""

from collections.abc import Iterator

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import SAME_ELEMENTS
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, site_of
from tfmagic.fixes.editing.draft import Draft
from tfmagic.fixes.input.pipelines import is_serial_map, links_before, slow_links
from tfmagic.model.finding import Finding
from tfmagic.model.recording import Recording
from tfmagic.model.site import Site

CLAIM = SAME_ELEMENTS
_CONSUMERS = ("fit", "evaluate", "predict")
_PASSING_ON = ("enumerate", "iter", "tqdm", "zip")


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    wait = next(iter(recording.input.waits), None)
    dataset = _dataset_at(cells, (wait and wait.site) or recording.step_site or site_of(finding))
    if dataset is None or (wait and wait.name != "tf.data") or _is_keras_loader(cells, dataset):
        return
    links = links_before(cells, dataset)
    if not _ends_in_prefetch(links):
        yield _prefetching(cells, dataset, links).candidate("Prefetch the next batches")
    # A pipeline that a function builds cannot be followed back from the line that reads it.
    timed = [found.link for found in slow_links(recording, cells)]
    if serial := [call for call in dict.fromkeys([*links, *timed]) if is_serial_map(call)]:
        draft = _prefetching(cells, dataset, links)
        for call in serial:
            draft.set_keyword(call, "num_parallel_calls", f"{draft.tf}.data.AUTOTUNE")
        yield draft.candidate(
            "Map several elements at once" + ", and prefetch" * (not _ends_in_prefetch(links))
        )


def _ends_in_prefetch(links: list[cst.Call]) -> bool:
    return bool(links) and syntax.last_name(links[-1].func) == "prefetch"


def _prefetching(cells: Cells, dataset: cst.BaseExpression, links: list[cst.Call]) -> Draft:
    draft = Draft(cells)
    if not _ends_in_prefetch(links):
        draft.wrap(dataset, "", f".prefetch({draft.tf}.data.AUTOTUNE)")
    return draft


def _dataset_at(cells: Cells, site: Site | None) -> cst.BaseExpression | None:
    """What the line loops over, or hands to Keras."""
    calls = cells.at(site, cst.Call)
    fed = [syntax.argument(call, 0, "x") for call in calls if syntax.last_name(call.func) in _CONSUMERS]
    pulled = [call.args[0].value for call in calls if syntax.dotted(call.func) == "next" and call.args]
    made = [
        syntax.assigned_value(each) for name in pulled for each in cells.bindings(syntax.dotted(name))[-1:]
    ]
    loops = [each.iter for each in cells.at(site, cst.CompFor)]
    loops += [each.iter for each in reversed(cells.at(site, cst.For))]
    found = next((each for each in (*fed, *made, *loops) if each), None)
    while isinstance(found, cst.Call) and found.args and syntax.last_name(found.func) in _PASSING_ON:
        found = found.args[0].value
    if isinstance(found, cst.Call) and syntax.last_name(found.func) == "as_numpy_iterator":
        found = syntax.receiver(found)
    is_plain = isinstance(found, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
    return (
        found
        if is_plain and not (isinstance(found, cst.Call) and syntax.dotted(found.func) == "range")
        else None
    )


def _is_keras_loader(cells: Cells, dataset: cst.BaseExpression) -> bool:
    """A PyDataset or a generator, which Keras wraps in tf.data out of the user's reach."""
    values = [dataset, *map(syntax.assigned_value, cells.bindings(syntax.dotted(dataset)))]
    makers = [
        each
        for value in values
        if isinstance(value, cst.Call)
        for each in cells.bindings(syntax.dotted(value.func))
    ]
    return any(isinstance(each, cst.ClassDef) or _yields(cells, each) for each in makers)


def _yields(cells: Cells, maker: cst.BaseStatement) -> bool:
    return any(cells.around(each, cst.FunctionDef)[0] is maker for each in syntax.find(maker, cst.Yield))
