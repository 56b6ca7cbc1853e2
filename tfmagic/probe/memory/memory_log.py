"""Samples the memory of the process and of the GPU, in bounded space."""

import dataclasses
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from tfmagic.model.account import Memory, MemorySample
from tfmagic.model.costs import Growth
from tfmagic.model.recording import Recording
from tfmagic.probe.core.internals import loaded_module
from tfmagic.probe.core.step_log import StepLog
from tfmagic.probe.devices.gpu_memory import gpu_bytes_in_use, gpu_headroom_bytes
from tfmagic.probe.instrument import Instrument
from tfmagic.probe.memory import allocated
from tfmagic.probe.memory.growth import steady_growth
from tfmagic.probe.memory.headroom import headroom_bytes
from tfmagic.probe.memory.holders import find_holder, lengths
from tfmagic.probe.state import ProbeState

_MOST_SAMPLES, _SHORTEST_PAUSE_SECONDS = 128, 0.02
# Growth shows in each step's lowest reading, so after a new peak it takes several readings a step.
_PAUSES_PER_RUN, _PAUSES_WHILE_RISING, _RISE_BYTES, _RISING_SECONDS = 4, 64, 5_000_000, 2.0
# The first readings may cost more, or a short run would get too few to show growth.
_PAUSE_PER_COST, _PAUSE_PER_COST_AND_READING = 100, 4
# With large tensors, malloc's spare memory, and so the process's size, wanders by hundreds of megabytes.
_FALLS_OF_THE_PROCESS = 4
_FEWEST_MODELS, _FEWEST_GRAPHS = 4, 20
_GROWING = {
    "models": "Keras models",
    "graphs": "traced graphs",
    "tape": "a `GradientTape`'s record",
    "ops": "the ops of a `tf.Graph`",
}


class _Reading(NamedTuple):
    at: float
    steps: dict[StepLog, int]
    host: int
    device: int | None
    graphs: int
    in_use: tuple[int, int, int]
    """By the process, TensorFlow and malloc. A leak can show in any one of them alone."""


class MemoryLog(Instrument):
    """Reads the facts on models and sessions, and so comes after their instruments."""

    topic = "the memory along the steps"

    def __init__(self, state: ProbeState) -> None:
        self._state, self._process = state, psutil.Process()
        self._readings: list[_Reading] = []
        self._lengths: dict[int, int] = {}
        self._due = self._rising_until = 0.0
        self._peaks: tuple[int, ...] = ()

    def reset(self, paused_seconds: float) -> None:
        self._readings = []

    def tick(self) -> bool:
        """Is called from the sampler's thread. Returns whether it wants to be called again soon."""
        if (now := self._state.elapsed()) >= self._due:
            self._state.faults.attempt(self.topic, self._read)
        return now < self._rising_until

    def finish(self) -> None:
        if self._readings:
            self._read()

    def _read(self) -> None:
        state, began = self._state, time.thread_time()
        if not self._readings:
            self._lengths = lengths(vars(sys.modules["__main__"]))
        steps = {log: log.count for log in state.step_logs.copy().values()}
        host, (by_malloc, spare) = self._process.memory_info().rss, allocated.by_malloc()
        reading = _Reading(
            state.elapsed(),
            steps,
            host,
            gpu_bytes_in_use(),
            _live_graphs(),
            (host - spare, allocated.by_tensorflow(), by_malloc),
        )
        self._readings.append(reading)
        if len(self._readings) > _MOST_SAMPLES:
            self._readings = self._readings[::2]
        self._note_peaks(reading)
        pauses = _PAUSES_WHILE_RISING if reading.at < self._rising_until else _PAUSES_PER_RUN
        pause = max(_SHORTEST_PAUSE_SECONDS, (reading.at - self._readings[0].at) / pauses)
        # Asking malloc takes long in a large, fragmented heap, and holds up the other threads.
        per_cost = min(_PAUSE_PER_COST, _PAUSE_PER_COST_AND_READING * len(self._readings))
        self._due = reading.at + max(pause, per_cost * (time.thread_time() - began))

    def _note_peaks(self, reading: _Reading) -> None:
        sizes = (reading.host, reading.device or 0, *reading.in_use)
        peaks = self._peaks = self._peaks or sizes
        if any(size > peak + _RISE_BYTES for size, peak in zip(sizes, peaks, strict=True)):
            self._peaks, self._rising_until = tuple(map(max, sizes, peaks)), reading.at + _RISING_SECONDS

    def add_facts(self, recording: Recording, steps: StepLog | None, detailed: bool) -> Recording:
        readings = self._readings.copy()
        if not (detailed and readings):
            return recording
        samples = tuple(
            MemorySample(each.at, each.steps.get(steps, 0) if steps else 0, each.host, each.device)
            for each in readings
        )
        numbers = [each.step for each in samples]
        series = zip(*((each.device or 0, *each.in_use) for each in readings), strict=True)
        paces = [_rise(numbers, sizes) for sizes in series]
        paces.append(_rise(numbers, [each.host for each in readings], _FALLS_OF_THE_PROCESS))
        # A process that reuses freed memory grows by less than is handed out.
        on_device = paces[0][0]
        pace, risen = paces[0] if on_device else max(paces, key=lambda each: each[0] or 0.0)
        memory, growth = Memory(samples), None
        if pace and steps:
            free = gpu_headroom_bytes() if on_device else headroom_bytes()
            growth = self._growth(recording, min(risen, int(pace * (steps.count - 1))), steps, readings)
            memory = Memory(
                samples,
                pace,
                bool(on_device),
                None if free is None else steps.count + int(free / pace),
                f"`{growth.name}`" if growth.name else _GROWING.get(growth.holder or "", ""),
            )
        return dataclasses.replace(
            recording, run=dataclasses.replace(recording.run, memory=memory), growth=growth
        )

    def _growth(self, recording: Recording, grown: int, steps: StepLog, readings: list[_Reading]) -> Growth:
        locator, sites = self._state.locator, [steps.site] if steps.site else []
        if holder := find_holder(grown, vars(sys.modules["__main__"]), self._lengths, locator, sites):
            return holder
        making = max(recording.models, key=lambda each: each.count, default=None)
        if making and making.count >= _FEWEST_MODELS:
            return Growth(grown, "models", count=making.count, site=making.site)
        if recording.session and recording.session.grown_runs:
            return Growth(grown, "ops", count=recording.session.added_ops, site=recording.session.growing_at)
        if sites and (tape := locator.index(sites[0].file).tape_around(sites[0].line)):
            return Growth(grown, "tape", site=locator.site(sites[0].file, tape))
        graphs = readings[-1].graphs - readings[len(readings) // 4].graphs
        return Growth(grown, "graphs", count=graphs) if graphs >= _FEWEST_GRAPHS else Growth(grown)


def _rise(steps: Sequence[int], sizes: Sequence[int], falls: float = 0.0) -> tuple[float | None, int]:
    """For each step, and in all. A cell that runs again may first free what it kept last time."""
    return steady_growth(list(zip(steps, sizes, strict=True)), falls), sizes[-1] - min(sizes)


def _live_graphs() -> int:
    module = loaded_module("tensorflow.python.eager.polymorphic_function.atomic_function")
    return len(getattr(module, "RUNTIME_FUNCTION_REFS", ()))
