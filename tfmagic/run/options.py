"""What the user can set about a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    budget: float = 10.0
    """Seconds for each rehearsal."""
    steps: int | None = None
    """End the real run after this many steps."""
    xla: bool = False
    use_counters: bool = True
    silenced: frozenset[str] = frozenset()
    has_later_cells: bool = True
    """False for a script, where nothing runs after a fix."""
    snapshot_bytes: int = 8_000_000_000
