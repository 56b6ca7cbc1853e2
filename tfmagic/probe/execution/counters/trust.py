"""Decides whether this build of TensorFlow may have its counters read."""

import contextlib
import functools
import hashlib
import importlib.util
import os
import struct
import subprocess
import sys
from pathlib import Path

from tfmagic.probe.execution.counters import registry_scan
from tfmagic.probe.execution.counters.registry_scan import Counters
from tfmagic.probe.execution.counters.sign_of_life import sign_of_life

# The build IDs of `registry_scan.LIBRARIES` in PyPI's Linux x86-64 wheels that the test suite runs on.
TESTED_BUILDS = frozenset(
    {
        "81dabed80d1bc9bead5e272687341db0 3c7f7d90f847a785ae7298795410a2d6",  # 2.10.1
        (
            "6fc0a0fabfcc2fd63b337605dc3122bd a9248f9e56ff92e4c655cb9c06a3bf56 "
            "67848d34bc8118fe2515c9e654521cd6"
        ),  # 2.15.1
        (
            "d9135154540966b52d70ef77721fc1aa 02ff7ef763bd18d81a42f6912dc55319 "
            "41e011f231697566b3eaec5a5a3a4df8"
        ),  # 2.20.0
    }
)
_PROOF_TIMEOUT_SECONDS = 90
# Only one process can hold a TPU, and TensorFlow takes it on import. TensorFlow may also import JAX.
_WITHOUT_DEVICES = {"CUDA_VISIBLE_DEVICES": "-1", "TPU_LOAD_LIBRARY": "0", "JAX_PLATFORMS": "cpu"}
_LEADING_TO_DEVICES = ("TF_CONFIG", "TF_PLUGGABLE_DEVICE_LIBRARY_PATH", "NEXT_PLUGGABLE_DEVICE_USE_C_API")
_PROVING = "Checking this build of TensorFlow, which takes some seconds and happens only once"
_NOTE_SEGMENT, _BUILD_ID_NOTE = 4, 3


def _tensorflow_folder() -> Path | None:
    loaded = getattr(sys.modules.get("tensorflow"), "__file__", None)
    origin = loaded or getattr(importlib.util.find_spec("tensorflow"), "origin", None)
    return Path(origin).parent if origin else None


def _build_id(library: Path) -> str | None:
    with library.open("rb") as file:
        header = file.read(64)
        if header[:6] != b"\x7fELF\x02\x01":
            return None
        (table,) = struct.unpack_from("<Q", header, 32)
        entry_size, entries = struct.unpack_from("<HH", header, 54)
        for entry in range(entries):
            file.seek(table + entry * entry_size)
            kind, _, offset, _, _, size = struct.unpack("<IIQQQQ", file.read(40))
            if kind != _NOTE_SEGMENT:
                continue
            file.seek(offset)
            notes = file.read(min(size, 4096))
            while len(notes) >= 12:
                name_size, value_size, note = struct.unpack_from("<III", notes)
                value_start = 12 + (name_size + 3) // 4 * 4
                if note == _BUILD_ID_NOTE and notes[12:15] == b"GNU":
                    return notes[value_start : value_start + value_size].hex()
                notes = notes[value_start + (value_size + 3) // 4 * 4 :]
    return None


def build_identity(folder: Path) -> str:
    """The libraries' build IDs. One without an ID (as in 2.22) is told by its path, size and date."""
    libraries = [folder / name for name in registry_scan.LIBRARIES if (folder / name).exists()]
    return " ".join(
        _build_id(library) or f"{library}:{library.stat().st_size}:{library.stat().st_mtime_ns}"
        for library in libraries
    )


def _proof_file(identity: str) -> Path:
    # A proof holds only for the reader that it tried.
    digest = hashlib.sha256(identity.encode() + Path(registry_scan.__file__).read_bytes()).hexdigest()
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "tfmagic", f"counters-{digest[:24]}")


def _prove_in_subprocess(folder: Path) -> bool | None:
    """None if the attempt says nothing about the build, so that it is tried again in another session."""
    path = os.pathsep.join([*filter(None, sys.path), str(folder.parent)])
    inherited = {name: value for name, value in os.environ.items() if name not in _LEADING_TO_DEVICES}
    environment = inherited | _WITHOUT_DEVICES | {"TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONPATH": path}
    try:
        proof = subprocess.run(
            [sys.executable, registry_scan.__file__],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROOF_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return proof.returncode == 0 and proof.stdout.endswith(registry_scan.PROOF_MARK.encode())


@functools.cache
def counters_are_safe() -> bool:
    """Takes some seconds, once for each untested build. Does not import TensorFlow in this process."""
    folder = _tensorflow_folder()
    if sys.platform != "linux" or folder is None:
        return False
    identity = build_identity(folder)
    if identity in TESTED_BUILDS or not identity:
        return bool(identity)
    proof_file = _proof_file(identity)
    with contextlib.suppress(OSError):
        if (verdict := proof_file.read_text()) in ("safe", "unsafe"):
            return verdict == "safe"
    with sign_of_life(_PROVING):
        proven = _prove_in_subprocess(folder)
    if proven is not None:
        with contextlib.suppress(OSError):
            proof_file.parent.mkdir(parents=True, exist_ok=True)
            proof_file.write_text("safe" if proven else "unsafe")
    return bool(proven)


@functools.cache
def open_counters() -> Counters | None:
    """TensorFlow must be imported."""
    folder = _tensorflow_folder()
    return registry_scan.find_counters(str(folder)) if folder and counters_are_safe() else None
