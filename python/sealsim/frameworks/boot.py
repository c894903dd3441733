"""The program that `sealsim run SCRIPT.py` starts. It loads this folder as a package of its own."""

import importlib
import importlib.util
import sys
from pathlib import Path

NAME = "_sealsim_frameworks"

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location(NAME, Path(__file__).with_name("__init__.py"))
    assert spec
    sys.modules[NAME] = importlib.util.module_from_spec(spec)
    del sys.path[0]
    importlib.import_module(f"{NAME}.script").main()
