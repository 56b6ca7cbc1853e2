"""The command line."""

import argparse
import importlib.metadata
import math
from collections.abc import Sequence
from typing import NoReturn

from tfmagic.flag_values import count, seconds

_USAGE = """\
tfmagic [OPTIONS] SCRIPT [ARGUMENTS...]
       tfmagic [OPTIONS] NOTEBOOK.ipynb
       tfmagic [OPTIONS] --with OLD.py NEW.py [ARGUMENTS...]
       tfmagic [OPTIONS] REPORT.json
       tfmagic [OPTIONS] --merge REPORT.json REPORT.json..."""
_DESCRIPTION = """\
Run a script or notebook once, unchanged, and explain why its TensorFlow code is slow.
Or show a saved report, and convert it with -o."""
_EPILOG = """\
Options go before the script: whatever follows it is the script's own.

The exit status is the script's. Where that is 0, it is 3 if --fail-on or --max-slowdown applies,
or if --with does not verify the new script.
It is 2 if tfmagic cannot read the file or write the report."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tfmagic: {message}. See `tfmagic --help`.\n")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"tfmagic {importlib.metadata.version('tfmagic')}")
        parser.exit()


def _factor(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 1 <= value < math.inf:
        raise argparse.ArgumentTypeError(
            f"needs a factor of 1 or more, such as 1.2 for 20% slower, not {text!r}"
        )
    return value


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "tfmagic",
        _USAGE,
        _DESCRIPTION,
        _EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would stop working when an option is added.
        allow_abbrev=False,
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="save the report as .json, .html, .md, .txt or .trace; may be repeated",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print neither findings nor the report")
    parser.add_argument(
        "--fail-on",
        choices=("error", "warning"),
        help="exit with status 3 if there is a finding at least this severe",
    )
    parser.add_argument(
        "--fix",
        action="store_true",
        help="print the verified fix of a script as a patch, or write a notebook's copy to -o FASTER.ipynb",
    )
    parser.add_argument(
        "--ask", action="store_true", help="with --fix, also ask a language model for rewrites"
    )
    parser.add_argument("--assistant", metavar="NAME", help="the model that --ask talks to")
    parser.add_argument(
        "--with", dest="replaces", metavar="OLD", help="check that the script gives OLD's results, and sooner"
    )
    parser.add_argument(
        "--budget", type=seconds, default=10.0, metavar="SECONDS", help="the time for each rehearsal"
    )
    parser.add_argument("--against", metavar="FILE", help="show what changed since this saved report")
    parser.add_argument(
        "--max-slowdown",
        type=_factor,
        metavar="FACTOR",
        help="with --against, exit with status 3 if the run takes more than FACTOR times as long",
    )
    parser.add_argument(
        "--steps", type=count, metavar="N", help="end the run after N steps, for a quick answer"
    )
    parser.add_argument(
        "--silence",
        action="append",
        default=[],
        metavar="CODE",
        help="leave out findings with this code; may be repeated",
    )
    parser.add_argument("--merge", nargs="+", metavar="FILE", help="make one report of the workers' reports")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    """The options, with `file` and the words after it as `rest`."""
    parser = _parser()
    flags = parser.parse_args(words)
    if flags.rest[:1] == ["--"]:
        del flags.rest[0]
    if flags.merge and flags.rest:
        parser.error(f"--merge runs nothing, so {flags.rest[0]!r} has to stand with the other reports")
    flags.rest = flags.rest or (flags.merge or [])[:1]
    if not flags.rest:
        parser.error("name a script, a notebook or a saved report")
    flags.file = flags.rest.pop(0)
    return flags


def take_trailing_options(flags: argparse.Namespace) -> None:
    """A notebook or report has no arguments of its own, so what follows it is meant for tfmagic."""
    parser = _parser()
    parser.parse_args(flags.rest, flags)
    if flags.rest:
        parser.error(f"only a script takes arguments, so {flags.rest[0]!r} cannot follow {flags.file}")
