"""Has `pip install .` build the programs, and put them into the wheel."""

import os
import platform
import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProgramsHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            sys.exit("embank's programs need Linux on x86-64. client/python has the client alone.")
        environment = {**os.environ, "EMBANK_DEV_PYTHON": sys.executable}
        subprocess.run([f"{self.root}/dev", "wheel-programs"], check=True, env=environment)
        build_data["force_include"]["build/wheel"] = "embank_programs"
        build_data.update(pure_python=False, tag="py3-none-manylinux_2_28_x86_64")
