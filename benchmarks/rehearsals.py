"""How many cells with TensorFlow work get their comparison, why the others do not, and the extra wait.

Every cell of each notebook runs under %%tfcompare, in order, in one kernel. A notebook is a .py or .ipy
file with `# %%` above each cell. For other folders: `python -m benchmarks.rehearsals FOLDER ...`.
"""

import collections
import re
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.kernels import kernel

_NOTEBOOKS = Path(__file__).with_name("notebooks")
_COMPARED = "compared"
_OUTCOME = (
    f"(lambda report: ({_COMPARED!r} if report.comparisons else report.skipped, "
    "report.runs[0].steps, report.runs[0].seconds))"
)


def _outcomes(notebook: Path) -> Iterator[tuple[str, int, float, str]]:
    """For each cell with TensorFlow work: what became of it, its steps, the extra wait and its last line."""
    cells = re.split(r"^# %%.*\n", notebook.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]
    with kernel("%load_ext tfmagic") as shell:
        for cell in filter(str.strip, cells):
            began = time.perf_counter()
            shell.run(f"%%tfcompare -q\n{cell}")
            waited = time.perf_counter() - began
            outcome, steps, seconds = shell.literal(f"{_OUTCOME}(__import__('tfmagic').last_report())")
            if outcome:
                yield outcome, steps, waited - seconds, cell.strip().splitlines()[-1].strip()


def main(folders: Sequence[Path] = (_NOTEBOOKS,)) -> None:
    cells, repeating = collections.Counter[str](), collections.Counter[str]()
    waits = []
    for notebook in sorted(each for folder in folders for each in folder.glob("*.*py")):
        for outcome, steps, wait, last_line in _outcomes(notebook):
            waits += [wait] * (outcome == _COMPARED)
            reason = re.sub(r"`[^`]*`|\d[\d.,]*", "…", outcome)
            cells[reason] += 1
            repeating[reason] += steps > 1
            if outcome != _COMPARED:
                print(f"{notebook.stem}, {steps} steps, {last_line[:60]}\n    {outcome}", flush=True)
    print(f"{cells.total()} cells with TensorFlow work, {repeating.total()} of them with several steps")
    for reason, count in cells.most_common():
        print(f"{count:4} {repeating[reason]:4}  {reason}")
    print(f"Extra wait of a compared cell: median {statistics.median(waits):.1f} s, worst {max(waits):.1f} s")


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]] or [_NOTEBOOKS])
