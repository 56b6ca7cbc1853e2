"""One value that a run gave, kept whole so that it can be compared with another run's."""

import zlib
from typing import Any, Literal, NamedTuple

from tfmagic.run.vault import Vault, pieces

PLACEHOLDER = "a symbolic tensor"
_LARGE_BYTES, _MOST_BYTES_IN_MEMORY = 1_000_000, 30_000_000
Kind = Literal["result", "variable", "tensor", "length", "plain"]
""""plain" is Python's own numbers and text, which may hold times and dates."""


class Item(NamedTuple):
    """One part of a call's result, or one value left at the end."""

    where: str
    kind: Kind
    name: str
    """The function, or the global name that it is found under."""
    array: Any
    form: str = ""
    """Its type, as the user would say it: "a float32 tensor"."""


Items = dict[Any, Item]
"""Results by function, call and part; values by their path."""


class Keeper:
    """Copies arrays so that they outlast a rehearsal. A large one that the real run also has is shared."""

    def __init__(self, real: "Keeper | None" = None) -> None:
        self._real, self._vault = real, Vault(_MOST_BYTES_IN_MEMORY)
        self._large: dict[object, Any] = {}

    def keep(self, value: Any) -> Any:
        array = as_array(value)
        if array.nbytes <= _LARGE_BYTES or array.dtype.hasobject:
            return array.copy()
        digest = 0
        for piece in pieces(array):
            digest = zlib.crc32(piece.tobytes(), digest)
        key = digest, array.shape, array.dtype
        if self._real is None:
            # After each rehearsal, the real run's own array is as it is now.
            return self._large.setdefault(key, array)
        if key not in self._large:
            shared = self._real._large.get(key)
            self._large[key] = self._vault.put(array).load() if shared is None else shared
        return self._large[key]


def as_array(value: Any) -> Any:
    """Without a copy, where that can be."""
    import numpy as np

    if hasattr(value, "_numpy"):
        return np.asarray(value._numpy())
    return np.asarray(PLACEHOLDER if hasattr(value, "graph") else value)


def is_placeholder(array: Any) -> bool:
    """Whether a collected value was a tensor of a graph, which has no numbers."""
    return bool(array.dtype.kind == "U" and array.shape == () and array.item() == PLACEHOLDER)
