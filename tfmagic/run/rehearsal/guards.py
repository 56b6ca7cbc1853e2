"""Puts up everything that keeps a rehearsal from having an effect, in the order that lets it come down
safely.
"""

import gc
import tempfile
from collections.abc import Callable
from multiprocessing.heap import Arena
from typing import Any, NoReturn

from tfmagic.probe.core.patches import Patches
from tfmagic.probe.rehearsing.draws import guard_draws
from tfmagic.probe.rehearsing.file_routes import route_tensorflow_files
from tfmagic.probe.rehearsing.prefetchers import end_prefetching_on_undo
from tfmagic.probe.rehearsing.replicas import reduce_on_one_device
from tfmagic.probe.rehearsing.summaries import summaries_as_text
from tfmagic.probe.rehearsing.variables import undo_stray_writes
from tfmagic.probe.rehearsing.writes import guard_writes
from tfmagic.run.judging.transcript import Transcript
from tfmagic.run.rehearsal.audit import guard_outside_world
from tfmagic.run.rehearsal.files import route_native_files, route_python_files
from tfmagic.run.rehearsal.pools import guard_pools
from tfmagic.run.rehearsal.scratch import Scratch
from tfmagic.run.rehearsal.silence import Silence
from tfmagic.run.rehearsal.thread_guard import ThreadGuard
from tfmagic.run.snapshot import Snapshot

SUMMARIES = "its summaries"
"""Stands among the paths of the files."""
# Python 3.12 starts with a few hundred of its own objects frozen.
_FEWEST_IN_A_FREEZE = 2_000


class Guards:
    def __init__(self, snapshot: Snapshot, stop: Callable[[str], NoReturn]) -> None:
        self._snapshot, self._stop, self.threads = snapshot, stop, ThreadGuard()
        self.scratch = Scratch(self.threads.is_rehearsing, stop, snapshot.taken_at)
        self.silence = Silence(self.threads.is_rehearsing, stop)
        self.transcript = Transcript()
        self.has_drawn = False
        """Whether one of TensorFlow's stateful random ops ran outside a new graph."""
        self.new_shuffles = 0

    def files(self) -> dict[str, bytes]:
        """What the rehearsal would have written so far."""
        summaries = summaries_as_text(self.scratch.folder, self._writers) if self._writers else ""
        return self.scratch.files() | ({SUMMARIES: summaries.encode()} if summaries else {})

    def note_draw(self) -> None:
        self.has_drawn = True

    def _note_shuffle(self) -> None:
        self.new_shuffles += 1

    def attach(self, patches: Patches, shell: Any, *, keeps_weights: bool) -> None:
        """Rewinds too. Undoing `patches` takes the guards down, after which the caller restores."""
        snapshot, stop, threads, scratch = self._snapshot, self._stop, self.threads, self.scratch
        patches.on_undo(threads.end)
        _set_older_objects_aside(patches)
        snapshot.rewind(patches, threads.is_rehearsing, stop, keeps_weights=keeps_weights)
        self.silence.attach(patches, shell)
        self.transcript.listen(patches, shell)
        self.silence.renew_aliases(shell.user_ns)
        self._route_files(patches)
        self._writers = guard_writes(
            patches, scratch.folder, snapshot.summary_writers, snapshot.taken_at, stop
        )
        guard_draws(patches, self.note_draw, self._note_shuffle)
        reduce_on_one_device(patches)
        undo_stray_writes(patches, snapshot.variables)
        guard_outside_world(patches, threads.is_rehearsing, scratch.folder, scratch.holds, stop)
        patches.on_undo(_finalize_leftovers, snapshot)
        threads.attach(patches, stop)
        # Shared memory, as for the counter of Keras's loader threads, is a file without a name.
        patches.set(Arena, "_dir_candidates", [scratch.folder])
        patches.wrap(Arena, "__init__", threads.exempted)
        guard_pools(patches, threads.is_rehearsing, stop)
        end_prefetching_on_undo(patches)

    def _route_files(self, patches: Patches) -> None:
        def stop(reason: str) -> None:
            if self.threads.is_rehearsing():
                self._stop(reason)

        patches.on_undo(self.scratch.empty)
        patches.set(tempfile, "tempdir", self.scratch.folder)
        route_python_files(patches, self.scratch.route)
        route_tensorflow_files(patches, self.scratch.route)
        self._snapshot.substitute(route_native_files(patches, self.scratch.route, stop))


def _finalize_leftovers(snapshot: Snapshot) -> None:
    """The rehearsal's objects must die while the guards are up: a `__del__` may delete a real file."""
    snapshot.go_back(with_data=False)
    gc.collect()


def _set_older_objects_aside(patches: Patches) -> None:
    """Collecting then takes no time, and the real run's garbage is not finalized under the guards."""
    # Thawing cannot be partial, so a freeze of the user's own is left as it is.
    if gc.get_freeze_count() < _FEWEST_IN_A_FREEZE:
        patches.on_undo(gc.unfreeze)
        gc.freeze()
