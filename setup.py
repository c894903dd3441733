"""Adds what pyproject.toml cannot name: ATHENA's sources, which are built on first use."""

import runpy
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithAthena(build_py):
    def run(self) -> None:
        mbedtls = runpy.run_path("tools/mbedtls.py")["unpack"]()
        super().run()
        if not self.editable_mode:
            package = Path(self.build_lib, "sealsim/athena")
            self.copy_tree("athena", str(package / "source"))
            self.copy_tree(str(mbedtls), str(package / "mbedtls"))


setup(cmdclass={"build_py": BuildWithAthena})
