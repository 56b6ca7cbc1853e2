"""A real kernel whose address space is limited, so that an allocation fails without filling the machine."""

import ast
import os
import textwrap

from tests.support.kernel import Kernel

CAP = """
import resource, psutil
def cap(room):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room, -1))
"""


class CappedKernel(Kernel):
    def __init__(self, folder):
        (folder / "tmp").mkdir(exist_ok=True)
        # With oneDNN, TensorFlow waits ten seconds before it gives up on an allocation.
        own = {"IPYTHONDIR": str(folder), "TMPDIR": str(folder / "tmp"), "TF_ENABLE_ONEDNN_OPTS": "0"}
        super().__init__(folder, os.environ | own)
        self.loading = self.run(f"%load_ext tfmagic\nimport tfmagic\n{CAP}")

    def report(self):
        return ast.literal_eval(self.run("print(tfmagic.last_report().to_dict())").stdout)

    def profile(self, cell, magic="tfprofile"):
        self.run(f"%%{magic} -q\n{textwrap.dedent(cell).lstrip()}")
        return self.report()
