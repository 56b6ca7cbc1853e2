"""A node of the account while it grows. Seconds are only ever added at the tips, so the sums hold."""

from dataclasses import dataclass, field

from tfmagic.model.account import Basis, Node
from tfmagic.model.places import as_typed
from tfmagic.model.site import Site

_MOST_CHILDREN, _MOST_NODES = 20, 400
# Of the whole run.
_SMALLEST_SHARE = 0.001
# A node is called measured if all but this share of it was.
_UNCERTAIN_SHARE = 0.1
_OWN_TIME = {"line": "the line itself", "callback": "the callback itself"}


@dataclass
class Branch:
    kind: str
    name: str
    site: Site | None = None
    basis: Basis | None = None
    """None takes it from the children."""
    count: int = 0
    detail: str = ""
    own: float = 0.0
    children: dict[object, "Branch"] = field(default_factory=dict)

    def child(self, kind: str, name: str, site: Site | None = None, basis: Basis | None = None) -> "Branch":
        return self.children.setdefault((kind, name, site), Branch(kind, name, site, basis))

    @property
    def seconds(self) -> float:
        return self.own + sum(each.seconds for each in self.children.values())

    def grown(self) -> Node:
        """Small nodes are added up, so that the size is bounded whatever the model and the run."""
        sizes = sorted((each.seconds for each in self._walk()), reverse=True)
        return self._node(max([_SMALLEST_SHARE * self.seconds, *sizes[_MOST_NODES : _MOST_NODES + 1]]))

    def _walk(self) -> list["Branch"]:
        return [self, *(inner for each in self.children.values() for inner in each._walk())]

    def _node(self, smallest: float) -> Node:
        seconds, site = self.seconds, self.site
        ranked = sorted(
            (each for each in self.children.values() if each.seconds > 0), key=lambda each: -each.seconds
        )
        shown = [each for each in ranked[:_MOST_CHILDREN] if each.seconds > smallest]
        if len(shown) == len(ranked) - 1:
            shown = ranked
        children = [each._node(smallest) for each in shown] if seconds > smallest else []
        basis = self.basis or _basis(children, seconds)
        if children and (rest := ranked[len(shown) :]):
            small = sum(each.seconds for each in rest)
            children.append(Node("other", f"{len(rest)} smaller ones", small, basis=children[-1].basis))
        if children and self.own > 0:
            own_basis: Basis = "sampled" if self.kind in _OWN_TIME else basis
            children.append(Node("other", _OWN_TIME.get(self.kind, "the rest"), self.own, basis=own_basis))
        return Node(
            self.kind,
            self.name,
            seconds,
            self.count,
            site.line if site else None,
            as_typed(site.source) if site else None,
            site.place if site else None,
            basis,
            self.detail,
            tuple(sorted(children, key=lambda each: -each.seconds)),
        )


def _basis(children: list[Node], seconds: float) -> Basis:
    measured = sum(each.seconds for each in children if each.basis == "measured")
    return "measured" if measured >= (1 - _UNCERTAIN_SHARE) * seconds else "sampled"
