"""Replaces a generator that only walks through arrays with `from_tensor_slices`."""

import ast

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.editing import Candidates, Draft, Lead, syntax
from tfmagic.fixes.input.pipelines import slow_links

_CAVEAT = "The dataset holds a copy of the arrays as they are when it is built."
_WHY_HIDDEN = (
    " Keras counts one optimizer step more over data of unknown length, and `flat_map` keeps that as it was."
)


def candidates(lead: Lead) -> Candidates:
    for slow in slow_links(lead):
        for call in (each for each in slow.links if syntax.method(each) == "from_generator"):
            given = syntax.argument(call, 0, "generator")
            generator = given if isinstance(given, cst.Lambda) else lead.cells.function_named(given)
            arrays = _arrays_of(syntax.tree(generator)) if generator else []
            dtypes = _dtypes(call)
            if not arrays or len(arrays) != len(dtypes) or "args" in syntax.keywords(call):
                continue
            yield _sliced(lead.draft(), call, arrays, dtypes, hides_length=False)
            if (slow.pipeline.read_by or "").endswith(".fit"):
                yield _sliced(lead.draft(), call, arrays, dtypes, hides_length=True)


def _sliced(
    draft: Draft, call: cst.Call, arrays: list[str], dtypes: list[str], hides_length: bool
) -> Candidate:
    dataset = f"{draft.tf}.data.Dataset"
    cast = ", ".join(
        f"{draft.tf}.cast({array}, {dtype})" for array, dtype in zip(arrays, dtypes, strict=True)
    )
    slices = f"{dataset}.from_tensor_slices({f'({cast})' if len(arrays) > 1 else cast})"
    draft.replace(call, f"{dataset}.range(1).flat_map(lambda _: {slices})" if hides_length else slices)
    return draft.candidate(
        "Slice the arrays in TensorFlow, in place of a generator" + ", and hide their length" * hides_length,
        caveat=_CAVEAT + _WHY_HIDDEN * hides_length,
        needs_proof=True,
    )


def _arrays_of(generator: ast.AST) -> list[str]:
    match generator:
        case (
            ast.Lambda(body=ast.Call(ast.Name("zip" | "iter"), arrays))
            | ast.FunctionDef(body=[ast.Expr(ast.YieldFrom(ast.Call(ast.Name("zip"), arrays)))])
        ):
            return [ast.unparse(each) for each in arrays]
        case ast.FunctionDef(body=[ast.For(target, over, [ast.Expr(ast.Yield(ast.expr() as given))])]):
            found = [_array_behind(each, target, over) for each in getattr(given, "elts", [given])]
            return [ast.unparse(each) for each in found if each] if all(found) else []
    return []


def _array_behind(item: ast.expr, target: ast.expr, over: ast.expr) -> ast.expr | None:
    names = [ast.unparse(each) for each in getattr(target, "elts", [target])]
    match item, over:
        case ast.Subscript(array, ast.Name(index)), ast.Call(ast.Name("range"), [_]) if names == [index]:
            return array
        case ast.Name(name), ast.Call(ast.Name("zip"), arrays) if name in names and len(names) == len(arrays):
            return arrays[names.index(name)]
        case ast.Name(name), ast.Name() if names == [name]:
            return over
    return None


def _dtypes(call: cst.Call) -> list[str]:
    if types := syntax.argument(call, 1, "output_types"):
        return [syntax.code(each.value) for each in getattr(types, "elements", ())] or [syntax.code(types)]
    specs = (each for each in syntax.find(call, cst.Call) if syntax.method(each) == "TensorSpec")
    given = (syntax.argument(each, 1, "dtype") for each in specs)
    return [syntax.code(each) if each else '"float32"' for each in given]
