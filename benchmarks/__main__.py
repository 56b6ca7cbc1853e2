import compileall
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tfmagic
from benchmarks import account, accuracy, headroom, latency, memory, overhead, rehearsals, scale

SECTIONS = {
    "overhead": overhead.main,
    "latency": latency.main,
    "scale": scale.main,
    "accuracy": accuracy.main,
    "account": account.main,
    "headroom": headroom.main,
    "rehearsals": rehearsals.main,
    "memory": memory.main,
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(SECTIONS)}.")
# As an install does.
compileall.compile_dir(os.path.dirname(tfmagic.__file__), quiet=1)
for name in sys.argv[1:] or SECTIONS:
    print(f"\n== {name}", flush=True)
    SECTIONS[name]()
