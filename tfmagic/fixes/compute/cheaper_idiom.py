"""Replaces a costly idiom with a cheaper one that gives the same. To add one, add a row to `IDIOMS`."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from tfmagic.fixes.candidate import Candidate
from tfmagic.fixes.claim import Claim
from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.cells import Cells, costly_sites
from tfmagic.fixes.editing.compiled_models import draft_for
from tfmagic.model.finding import Finding
from tfmagic.model.parsing import parse_quietly
from tfmagic.model.recording import Recording

CLAIM = Claim(lasts=True)


class Idiom(NamedTuple):
    """In the code, a capital letter stands for any expression, and for the same one each time."""

    title: str
    cheaper: str
    costly: tuple[str, ...]
    caveat: str = ""


_DIFFERENCES = (
    "A[:, None] - B[None]",
    "A[:, None] - B",
    "A[:, None, :] - B[None, :, :]",
    "A[:, None, :] - B",
    "tf.expand_dims(A, 1) - tf.expand_dims(B, 0)",
)
IDIOMS = (
    Idiom(
        "Look rows up with `tf.gather`, in place of a product with a one-hot matrix",
        "tf.gather(T, I)",
        tuple(
            product.format(one_hot)
            for one_hot in ("tf.one_hot(I, N)", "tf.one_hot(I, depth=N)")
            for product in ("{} @ T", "tf.tensordot({}, T, 1)", "tf.tensordot({}, T, axes=1)")
        ),
    ),
    Idiom(
        "Compute only the diagonal of the product",
        "tf.reduce_sum(A * B, axis=-1)",
        (
            "tf.linalg.diag_part(tf.matmul(A, B, transpose_b=True))",
            "tf.linalg.diag_part(A @ tf.transpose(B))",
        ),
    ),
    Idiom(
        "Solve the equations without inverting the matrix", "tf.linalg.solve(A, B)", ("tf.linalg.inv(A) @ B",)
    ),
    Idiom("Scale the columns without a diagonal matrix", "A * B[..., None, :]", ("A @ tf.linalg.diag(B)",)),
    Idiom(
        "Convert only the items that are picked",
        "np.array([A[each] for each in I])",
        ("np.array(A)[I]", "np.asarray(A)[I]"),
        "It is meant for a list or a deque. A pandas Series needs `.iloc` there.",
    ),
    Idiom(
        "Get the squared distances from a matrix product",
        "tf.maximum(tf.reduce_sum(A * A, -1)[:, None] - 2 * tf.matmul(A, B, transpose_b=True)"
        " + tf.reduce_sum(B * B, -1), 0)",
        tuple(
            f"tf.reduce_sum({square.format(difference)}, {axis})"
            for difference in _DIFFERENCES
            for square in ("tf.square({})", "({}) ** 2")
            for axis in ("-1", "2", "axis=-1", "axis=2")
        ),
    ),
    Idiom(
        "Count the elements inside tf.data",
        "int(D.reduce(0, lambda seen, _: seen + 1))",
        ("sum(1 for V in D)", "len([1 for V in D])", "len([V for V in D])", "len(list(D))"),
    ),
    Idiom(
        "Take the row from the DataFrame's array", "D.values[I]", ("D.iloc[I].values", "D.iloc[I].to_numpy()")
    ),
    *(
        Idiom(
            "Take all the rows from the DataFrame at once",
            f"list(D.iloc[list(R)]{columns}{as_array})",
            (f"[D.iloc[V]{columns}{as_array} for V in R]",),
        )
        for columns in ("[C]", "")
        for as_array in (".values", ".to_numpy()", ".to_numpy(T)", ".to_numpy(dtype=T)", ".values.astype(T)")
    ),
)


def candidates(finding: Finding, recording: Recording, cells: Cells) -> Iterator[Candidate]:
    for site in costly_sites(finding, recording):
        for node in cells.at(site, cst.BaseExpression):  # type: ignore[type-abstract]
            if isinstance(
                node, cst.Call | cst.BinaryOperation | cst.Attribute | cst.Subscript | cst.ListComp
            ):
                yield from _replaced(cells, node)
                if line := _line_before(cells, node):
                    yield from _replaced(cells, node, line)


def _line_before(cells: Cells, node: cst.BaseExpression) -> cst.BaseStatement | None:
    """An idiom may begin there, if that line makes a local name that only this node reads."""
    statement, function = cells.statement(node), cells.function_around(node)
    block = cells.siblings(statement)
    line = block[block.index(statement) - 1]
    if not (function and block[0] is not statement and isinstance(line, cst.SimpleStatementLine)):
        return None
    name, value = min(syntax.binds(line), default=""), syntax.assigned_value(line)
    is_plain = value and syntax.code(line.body[0]) == f"{name} = {syntax.code(value)}"
    uses = [each for each in syntax.find(function, cst.Name) if each.value == name]
    return line if is_plain and len(uses) == 2 and name in syntax.reads(node) else None


def _replaced(
    cells: Cells, node: cst.BaseExpression, line: cst.BaseStatement | None = None
) -> Iterator[Candidate]:
    value = line and syntax.assigned_value(line)
    earlier = dict.fromkeys(syntax.binds(line), syntax.operand(value)) if line and value else {}
    tree = _tree(syntax.code(syntax.substituted(node, earlier)))
    for idiom in IDIOMS:
        for costly in idiom.costly:
            parts: dict[str, str] = {}
            if _matches(_tree(costly), tree, parts):
                draft = draft_for(cells, node)
                values = {name: syntax.operand(syntax.expression(part)) for name, part in parts.items()}
                cheaper = syntax.substituted(syntax.expression(idiom.cheaper), values)
                is_operand = isinstance(cells.parent(node), cst.BaseExpression)
                draft.replace(node, syntax.operand(cheaper) if is_operand else syntax.code(cheaper))
                if line:
                    draft.remove(line)
                yield draft.candidate(idiom.title, needs_proof=True, caveat=idiom.caveat)
                return


def _tree(code: str) -> ast.AST:
    return _OneSpelling().visit(parse_quietly(f"({code})", "eval").body)  # type: ignore[no-any-return]


class _OneSpelling(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_product = ast.unparse(node.func) in ("tf.matmul", "tf.linalg.matmul") and len(node.args) == 2
        return (
            ast.BinOp(node.args[0], ast.MatMult(), node.args[1]) if is_product and not node.keywords else node
        )

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Constant(None) if node.attr == "newaxis" else self.generic_visit(node)


def _matches(pattern: object, code: object, parts: dict[str, str]) -> bool:
    if isinstance(pattern, ast.Name) and pattern.id.isupper():
        if not isinstance(code, ast.expr) or any(
            isinstance(each, ast.Slice) for each in getattr(code, "elts", [code])
        ):
            return False
        return parts.setdefault(pattern.id, ast.unparse(code)) == ast.unparse(code)
    if type(pattern) is not type(code):
        return False
    if isinstance(pattern, ast.AST):
        fields = (each for each in pattern._fields if each not in ("ctx", "kind"))
        return all(_matches(getattr(pattern, each), getattr(code, each), parts) for each in fields)
    if isinstance(pattern, list) and isinstance(code, list):
        return len(pattern) == len(code) and all(
            _matches(*pair, parts) for pair in zip(pattern, code, strict=True)
        )
    return pattern == code
