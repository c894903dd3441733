"""Finds and runs other people's programs: compilers, and the like."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sealsim._core import InputError


def require(program: str, package: str) -> str:
    if found := shutil.which(program):
        return found
    raise InputError(f"{program} is not on PATH; on Debian: apt-get install {package}")


def run_tool(command: Sequence[str | Path], subject: object, folder: str | None = None) -> str:
    """Gives what the tool prints. If it fails, that goes into the error about `subject`."""
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", cwd=folder, check=False
    )
    if done.returncode != 0:
        raise InputError(f"{subject} does not build:\n{(done.stderr + done.stdout).strip()}")
    return done.stdout
