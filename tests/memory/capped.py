"""A real kernel whose own address space is limited, so that an allocation fails without filling the machine."""

import ast
import os
import textwrap

from tests.support.kernel import Kernel

CAP = """
import resource, psutil
def cap(room):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room, resource.RLIM_INFINITY))
"""


class CappedKernel(Kernel):
    def __init__(self, folder):
        (folder / "tmp").mkdir(exist_ok=True)
        super().__init__(
            folder, os.environ | {"IPYTHONDIR": str(folder / "ipython"), "TMPDIR": str(folder / "tmp")}
        )
        self.loading = self.run(f"%load_ext tfmagic\nimport tfmagic\n{CAP}")

    def report(self):
        return ast.literal_eval(self.run("print(tfmagic.last_report().to_dict())").stdout)

    def profile(self, cell, magic="tfprofile"):
        self.run(f"%%{magic} -q\n{textwrap.dedent(cell).lstrip()}")
        return self.report()
