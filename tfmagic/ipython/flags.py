"""The flags of the cell magics: their parsing, help and completion."""

from collections.abc import Callable
from typing import Any, TypeVar

from IPython.core.magic_arguments import argument, magic_arguments

from tfmagic.flag_values import count, seconds

F = TypeVar("F", bound=Callable[..., Any])


_FLAGS: dict[str, dict[str, Any]] = {
    "-o": {"action": "store_true", "dest": "output", "help": "Return the report."},
    "-q": {
        "action": "store_true",
        "dest": "quiet",
        "help": "Display nothing; tfmagic.last_report() has the report.",
    },
    "--static": {"action": "store_true", "help": "Show the report without the live panel or any script."},
    "--steps": {
        "type": count,
        "metavar": "N",
        "help": "End the real run after N steps, for a quick answer.",
    },
    "--budget": {
        "type": seconds,
        "metavar": "SECONDS",
        "help": "The time for each rehearsal (default: 10).",
    },
    "--against": {
        "metavar": "last|FILE",
        "help": "Show what changed since the last report, or since one saved as .json.",
    },
    "--with": {
        "dest": "replaces",
        "metavar": "last|N",
        "help": "Check that this cell gives the results of the last one, or of In [N], and sooner.",
    },
    "--ask": {
        "action": "store_true",
        "help": "Also send the cell to a language model, and judge its answers.",
    },
    "--xla": {"action": "store_true", "help": "Also rehearse with XLA."},
    "--apply": {"action": "store_true", "help": "Put a verified fix into a new cell."},
}
_COMMON = ("-o", "-q", "--static", "--steps", "--budget", "--against")
FLAGS_OF = {
    "tfcompare": (*_COMMON, "--xla", "--with"),
    "tfprofile": _COMMON,
    "tffix": (*_COMMON, "--apply", "--ask"),
}
WATCH_ACTIONS = ("on", "off", "report")


def with_flags(magic: F) -> F:
    for flag in reversed(FLAGS_OF[magic.__name__]):
        argument(flag, **_FLAGS[flag])(magic)
    magic_arguments()(magic)
    # An abbreviation that works today would stop working when a flag is added.
    magic.parser.allow_abbrev = False  # type: ignore[attr-defined]
    magic.__doc__ = (magic.__doc__ or "").replace(f" %{magic.__name__} [", f" %%{magic.__name__} [")
    return magic


def completions() -> dict[str, tuple[str, ...]]:
    return {**{f"%%{name}": flags for name, flags in FLAGS_OF.items()}, "%tfwatch": WATCH_ACTIONS}
