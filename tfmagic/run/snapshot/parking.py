"""Lets the cell free a large array: the snapshot has its contents on disk, and does not keep it alive."""

import weakref
from typing import Any

from tfmagic.run.vault import Vault

_WORTH_PARKING_BYTES = 20_000_000


def can_be_parked(value: Any) -> bool:
    kind = type(value)
    is_array = (kind.__module__, kind.__name__) == ("numpy", "ndarray")
    return bool(is_array and value.nbytes > _WORTH_PARKING_BYTES and not value.dtype.hasobject)


class Parked:
    def __init__(self, array: Any, vault: Vault) -> None:
        self.copy, self.survivor = vault.put_on_disk(array), weakref.ref(array)

    def value(self) -> Any:
        """The array itself, if it lived on: the snapshot then rewinds it as any other."""
        return self.copy.load() if (array := self.survivor()) is None else array
