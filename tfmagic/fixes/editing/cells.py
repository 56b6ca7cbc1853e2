"""The notebook's cells as syntax trees. A cell is parsed with LibCST only once something in it is needed."""

import ast
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from tfmagic.fixes.editing import syntax
from tfmagic.fixes.editing.syntax import Node, dotted, walk
from tfmagic.model.evidence import Source
from tfmagic.model.finding import Finding
from tfmagic.model.names import names_in
from tfmagic.model.recording import Recording
from tfmagic.model.site import Site
from tfmagic.syntax.ipython_lines import mask

# What these names mean in a notebook whose imports are out of sight.
_CUSTOMARY = {"tf": "tensorflow", "np": "numpy"}
_MOST_LINES, _LINE_SHARE = 6, 0.1


def site_of(finding: Finding) -> Site | None:
    if finding.line is None:
        return None
    return Site(finding.file or "", finding.line, finding.source or "", finding.place or "")


def costly_sites(finding: Finding, recording: Recording) -> list[Site]:
    """The finding's own line, then slow lines of Python, then the lines that made the slowest ops."""
    sites = [each.site for each in recording.lines if each.seconds >= _LINE_SHARE * recording.run.seconds]
    ops = sorted((op for graph in recording.graphs for op in graph.ops), key=lambda op: -op.seconds)
    found = filter(None, [site_of(finding), *sites, *(op.site for op in ops)])
    return list(dict.fromkeys(found))[:_MOST_LINES]


class ParsedCell:
    def __init__(self, source: Source, index: int, parents: dict[cst.CSTNode, cst.CSTNode]) -> None:
        self.source, self.index, self._parents = source, index, parents
        self.masked = mask(source.text)
        self.is_python = self.masked is not None
        self.tree = self.masked.tree if self.masked else ast.Module([], [])

    @functools.cached_property
    def bound(self) -> frozenset[str]:
        try:
            return names_in(self.tree).binds
        except SyntaxError:
            return frozenset()

    @functools.cached_property
    def module(self) -> cst.Module:
        return cst.parse_module(self.masked.python if self.masked else "")

    @functools.cached_property
    def nodes(self) -> list[cst.CSTNode]:
        """Outer nodes come before those inside them."""
        nodes = list(walk(self.module))
        self._parents.update((child, node) for node in nodes for child in node.children)
        return nodes

    @functools.cached_property
    def positions(self) -> Mapping[cst.CSTNode, CodeRange]:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    def find(self, kind: type[Node]) -> list[Node]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def line_of(self, site: Site) -> int | None:
        """By its text, because IPython does not count the blank lines at the top of a plain cell."""
        wanted = site.source.removesuffix("…")
        lines = enumerate(self.masked.lines if self.masked and wanted else (), 1)
        found = [number for number, line in lines if line.strip()[: len(site.source)].startswith(wanted)]
        return min(found, key=lambda number: (number < site.line, abs(number - site.line)), default=None)


class Cells:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.all = [ParsedCell(source, index, self._parents) for index, source in enumerate(sources)]
        *self.earlier, self.current = self.all

    def at(self, site: Site | None, kind: type[Node]) -> list[Node]:
        """The nodes of one kind that span a line, the outermost first."""
        if site is None:
            return []
        placed = [cell for cell in self.all if cell.source.place == site.place]
        for cell in reversed(placed or ([] if site.place.endswith(".py") else self.earlier)):
            if line := cell.line_of(site):
                spans = ((node, cell.positions[node]) for node in cell.find(kind))
                return [node for node, span in spans if span.start.line <= line <= span.end.line]
        return []

    def mentioning(self, word: str) -> Iterator[ParsedCell]:
        """The latest first."""
        pattern = re.compile(rf"\b{re.escape(word)}\b")
        return (cell for cell in reversed(self.all) if pattern.search(cell.source.text))

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(node)

    def holders(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """The nodes that hold this one, the innermost first."""
        parent = self._parents.get(node)
        return [] if parent is None else [parent, *self.holders(parent)]

    def around(self, node: cst.CSTNode, kind: type[Node]) -> list[Node]:
        return [each for each in self.holders(node) if isinstance(each, kind)]

    def function_around(self, node: cst.CSTNode) -> cst.FunctionDef | None:
        return next(iter(self.around(node, cst.FunctionDef)), None)

    def loops_around(self, node: cst.CSTNode) -> list[cst.BaseStatement]:
        """Within its own function, the innermost first."""
        inside = itertools.takewhile(lambda each: not isinstance(each, cst.FunctionDef), self.holders(node))
        return [each for each in inside if isinstance(each, cst.For | cst.While)]

    def statement(self, node: cst.CSTNode) -> cst.BaseStatement:
        return next(each for each in (node, *self.holders(node)) if isinstance(each, cst.BaseStatement))

    def outermost_definition(self, node: cst.CSTNode) -> cst.FunctionDef | cst.ClassDef | None:
        inward = (*reversed(self.holders(node)), node)
        return next((each for each in inward if isinstance(each, cst.FunctionDef | cst.ClassDef)), None)

    def cell_of(self, node: cst.CSTNode) -> ParsedCell:
        (module,) = self.around(node, cst.Module)
        return next(cell for cell in self.all if vars(cell).get("module") is module)

    def is_current(self, node: cst.CSTNode) -> bool:
        return self.cell_of(node) is self.current

    def order(self, node: cst.CSTNode) -> tuple[int, int]:
        cell = self.cell_of(node)
        return cell.index, cell.positions[node].start.line

    def bindings(self, name: str, *, earlier_only: bool = False) -> list[cst.BaseStatement]:
        """The top-level statements behind a name's latest value: `ds = make()`, then `ds = ds.batch(8)`."""
        chain: list[cst.BaseStatement] = []
        for cell in reversed(self.earlier if earlier_only else self.all):
            for statement in reversed(self._top_level(cell) if name in cell.bound else []):
                if name in syntax.binds(statement):
                    chain.insert(0, statement)
                    if isinstance(statement, cst.BaseCompoundStatement) or name not in syntax.reads(
                        statement
                    ):
                        return chain
        return chain

    def function_named(self, node: cst.CSTNode | None) -> cst.FunctionDef | None:
        """The top-level function that a name stands for."""
        found = self.bindings(node.value)[-1:] if isinstance(node, cst.Name) else []
        return next((each for each in found if isinstance(each, cst.FunctionDef)), None)

    def siblings(self, statement: cst.BaseStatement) -> list[cst.CSTNode]:
        block = self.parent(statement)
        return list(block.body) if isinstance(block, cst.Module | cst.IndentedBlock) else [statement]

    def _top_level(self, cell: ParsedCell) -> list[cst.BaseStatement]:
        """What stands in a `with` block, such as a strategy's scope, counts too."""

        def flat(block: Sequence[cst.CSTNode]) -> Iterator[cst.BaseStatement]:
            for statement in block:
                if isinstance(statement, cst.With):
                    yield from flat(statement.body.body)
                elif isinstance(statement, cst.BaseStatement):
                    yield statement

        return list(flat(cell.find(cst.Module)[0].body))

    def is_taken(self, name: str) -> bool:
        return any(name in cell.bound for cell in self.all)

    def fresh_name(self, wanted: str) -> str:
        """A name that no cell has a use for."""
        tries = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
        return next(name for name in tries if next(self.mentioning(name), None) is None)

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        """What each imported name stands for."""
        found: dict[str, str] = {}
        trees = (cell.tree for cell in self.all if "import" in cell.source.text)
        for node in itertools.chain.from_iterable(map(_unnested, trees)):
            if isinstance(node, ast.ImportFrom):
                found |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
            elif isinstance(node, ast.Import):
                for each in node.names:
                    package = each.name.partition(".")[0]
                    found[each.asname or package] = each.name if each.asname else package
        return {name: target.replace("tensorflow.compat.v2", "tensorflow") for name, target in found.items()}

    def qualified(self, node: cst.CSTNode | None) -> str:
        """A dotted name with its import spelled out: `np.random.rand` gives "numpy.random.rand"."""
        root, dot, rest = dotted(node).partition(".")
        return (self.imports.get(root) or _CUSTOMARY.get(root, root)) + dot + rest


def _unnested(node: ast.AST) -> Iterator[ast.AST]:
    """Not what is inside functions, whose imports bind no global name."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, ast.FunctionDef | ast.ClassDef | ast.expr):
            yield from _unnested(child)
