"""The runner of `studies/athena.toml`.

A point's scheme is a mode, perhaps with `+daes`, or `calls-only`: instrumented code on the plain
runtime, whose calls do nothing but the access.
"""

import threading
from collections import defaultdict

from sealsim._core import InputError
from sealsim.athena import experiment, toolchain
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.emulator import Outcome
from sealsim.experiments import Document
from sealsim.reproduction.points import Point

_Key = tuple[str, ...]
_outcomes: dict[_Key, Outcome] = {}
_locks: defaultdict[_Key, threading.Lock] = defaultdict(threading.Lock)


def run_point(point: Point) -> Document:
    compilers = toolchain.versions()
    mode, _, option = point.scheme.partition("+")
    if mode == "calls-only":
        config, runtime = Config(Mode.basic), Config(Mode.off)
    else:
        config = runtime = configure(Mode(mode), option == "daes", dict(point.settings))
    plain = _measure(point.command, Config(Mode.off), Config(Mode.off))
    outcome = _measure(point.command, config, runtime)
    if outcome.exit_code or outcome.output != plain.output:
        raise InputError(f"{point.command[0]} went wrong in {point.scheme}: {outcome.errors}")
    own = outcome.stats
    inferences = int(dict(word.split("=") for word in point.command[1:]).get("inferences", 1))
    derived = {
        "instructions_per_inference": own["instructions"] / inferences,
        "instructions_without_crypto": own["instructions"] - own["crypto_instructions"],
        "calls_and_faults": own["library_calls"] + own["faults"],
    }
    stats = own | experiment.comparison(own, plain.stats) | derived
    return {"compilers": compilers, "config": config.keys(), "stats": stats}


def _measure(command: tuple[str, ...], config: Config, runtime: Config) -> Outcome:
    """Points that differ only in keys that their mode ignores share one run."""
    key = (*command, *config.plugin_arguments(), *config.defines(), *runtime.defines())
    with _locks[key]:
        if key not in _outcomes:
            firmware = experiment.Firmware(command[0], command[1:])
            _outcomes[key] = experiment.measure(firmware, config, runtime)
        return _outcomes[key]
