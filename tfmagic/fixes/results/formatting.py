"""Takes a formatted string apart into its fixed texts and its values."""

import ast
import re
import string

import libcst as cst

from tfmagic.fixes.editing import syntax

Piece = str | cst.BaseExpression
_Parsed = list[str | ast.expr]
_PERCENT_FIELD = re.compile(r"%[-+ #0]*\d*(?:\.\d+)?[sdrfegi]")


def pieces_of(node: cst.BaseExpression) -> list[Piece]:
    """For an f-string, `.format`, `%`, `str(...)` and sums of those. Anything else is one piece."""
    pieces = _pieces(syntax.tree(node))
    if pieces is None or all(isinstance(piece, str) for piece in pieces):
        return [node]
    return merged([bit if isinstance(bit, str) else syntax.expression(ast.unparse(bit)) for bit in pieces])


def merged(pieces: list[Piece]) -> list[Piece]:
    """With texts that follow each other joined into one."""
    joined: list[Piece] = []
    for piece in pieces:
        if not isinstance(piece, str):
            joined.append(piece)
        elif joined and isinstance(joined[-1], str):
            joined[-1] += piece
        elif piece:
            joined.append(piece)
    return joined


def _pieces(node: ast.expr) -> _Parsed | None:
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.FormattedValue(value) | ast.Call(ast.Name("str"), [value]):
            return [value]
        case ast.JoinedStr(parts):
            return [piece for part in parts for piece in _pieces(part) or ()]
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), right):
            return _from_percent(text, right.elts if isinstance(right, ast.Tuple) else [right])
        case ast.BinOp(left, ast.Add(), right):
            first, second = _pieces(left), _pieces(right)
            return None if first is None and second is None else [*(first or [left]), *(second or [right])]
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), values, keywords):
            return _from_format(text, values, {word.arg or "": word.value for word in keywords})
    return None


def _from_percent(text: str, values: list[ast.expr]) -> _Parsed | None:
    first, *texts = (part.replace("%%", "%") for part in _PERCENT_FIELD.split(text))
    if len(texts) != len(values):
        return None
    pieces: _Parsed = [first]
    for value, after in zip(values, texts, strict=True):
        pieces += [value, after]
    return pieces


def _from_format(text: str, values: list[ast.expr], named: dict[str, ast.expr]) -> _Parsed | None:
    fields = named | {str(index): value for index, value in enumerate(values)}
    pieces: _Parsed = []
    for index, (fixed, field, _, _) in enumerate(string.Formatter().parse(text)):
        pieces.append(fixed)
        if field is not None:
            if (value := fields.get(field or str(index))) is None:
                return None
            pieces.append(value)
    return pieces
