"""Says how far each library can be trusted in a rehearsal. One that is not listed is trusted with nothing.

Of such a foreign library, the Python state is snapshotted as the user's is, and its native code is not run.
"""

import functools
import sys
from typing import Any

from tfmagic.probe.source.locator import is_user_module

# They change only what they are given, their settings (see ambient.py), and files by a way that is guarded.
_COMPUTING = frozenset(
    """
    tensorflow tensorboard keras tf_keras keras_preprocessing keras_cv keras_hub keras_nlp keras_tuner
    tensorflow_addons tensorflow_datasets tensorflow_hub tensorflow_probability tensorflow_text tf_agents
    numpy scipy sklearn skimage pandas statsmodels sympy mpmath networkx numba einops opt_einsum ml_dtypes
    jax jaxlib gym gymnasium librosa albumentations albucore imageio PIL h5py joblib threadpoolctl
    matplotlib matplotlib_inline mpl_toolkits seaborn plotly altair bokeh cycler kiwisolver tqdm rich
    absl wrapt optree tree google.protobuf google.colab typing_extensions packaging six dateutil pytz regex
    yaml psutil requests urllib3 IPython ipykernel ipywidgets traitlets comm tfmagic
    """.split()
)
# These compute too, but can also write files from native code. The real run shows whether they did.
WRITE_NATIVELY = frozenset(
    "catboost cv2 lightgbm polars pyarrow safetensors soundfile tables torch transformers xgboost".split()
)
# Unlike the rest of the standard library, these open files without telling an audit hook.
_UNGUARDED = frozenset({"_dbm", "_gdbm", "dbm", "shelve", "syslog"})
_TRUSTED = (sys.stdlib_module_names - _UNGUARDED) | _COMPUTING | WRITE_NATIVELY | {"__main__"}


def package_of(module_name: object) -> str:
    parts = module_name.split(".") if type(module_name) is str else [""]
    return ".".join(parts[: 2 if parts[0] == "google" else 1])


def foreign_library(module_name: Any) -> str:
    """The name of the foreign library that a module belongs to; empty for any other module."""
    package = package_of(module_name)
    if not package or package in _TRUSTED:
        return ""
    module = sys.modules.get(module_name)
    # A namespace package has no code of its own, and a made-up module name has no module.
    has_code = module is not None and (package in _UNGUARDED or attributes_of(module).get("__file__"))
    return package if has_code and not is_user_module(module) else ""


def may_work_for(library: str, module_name: str) -> bool:
    """Whether a module that one of a library's functions imports is its own, or has native code."""
    package = package_of(module_name)
    return package == library or (bool(foreign_library(module_name)) and _has_native_code(package))


@functools.cache
def _has_native_code(package: str) -> bool:
    loaded = (name for name in sys.modules.copy() if package_of(name).lstrip("_") == package.lstrip("_"))
    return any(is_native(name) for name in loaded if foreign_library(name))


def is_native(module_name: Any) -> bool:
    """Whether a loaded module is compiled code."""
    return not str(attributes_of(sys.modules[module_name]).get("__file__")).endswith((".py", ".pyc"))


def attributes_of(module: object) -> dict[str, Any]:
    """Without waking a module that loads lazily."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return attributes
