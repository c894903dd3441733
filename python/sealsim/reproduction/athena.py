"""The runner of `studies/athena.toml`.

A point's scheme is a mode, perhaps with `+daes`, or `calls-only`: instrumented code on the plain
runtime, whose calls do nothing but the access.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from sealsim._core import InputError
from sealsim.athena import experiment, toolchain
from sealsim.athena.config import Config, Mode, configure
from sealsim.batches.batch import Batch
from sealsim.cache import digest
from sealsim.experiments import Progress
from sealsim.plans.points import Point
from sealsim.reproduction.simulation import needed
from sealsim.results import Document
from sealsim.workloads import embedded

_PLAIN = Config(Mode.off)


@dataclass(frozen=True)
class _Measurement:
    command: tuple[str, ...]
    config: Config
    runtime: Config

    def key(self) -> str:
        """Points that differ only in keys that their mode ignores share one run."""
        flags = [self.config.plugin_arguments(), self.config.defines(), self.runtime.defines()]
        sources = embedded()[self.command[0]].files()
        return digest(toolchain.fingerprint(), *sources, self.command, flags)

    def compute(self, trace: Path | None, watch: Progress) -> Document:
        firmware = experiment.Firmware(self.command[0], self.command[1:])
        return asdict(experiment.measure(firmware, self.config, self.runtime))


def run_points(points: Sequence[Point], batch: Batch) -> list[Document]:
    own = [_measurement(point) for point in points]
    outcomes = batch.compute([*own, *(_Measurement(at.command, _PLAIN, _PLAIN) for at in points)])
    return [
        _describe(point, measurement.config, needed(point, outcome), needed(point, plain))
        for point, measurement, outcome, plain in zip(
            points, own, outcomes[: len(own)], outcomes[len(own) :], strict=True
        )
    ]


def _measurement(point: Point) -> _Measurement:
    if point.command[0] not in embedded():
        raise point.entry.node.error(f"ATHENA's runner takes only {', '.join(embedded())}")
    mode, _, option = point.scheme.partition("+")
    if mode == "calls-only":
        return _Measurement(point.command, Config(Mode.basic), _PLAIN)
    with point.blaming():
        config = configure(mode, option == "daes", dict(point.settings))
    return _Measurement(point.command, config, config)


def _describe(point: Point, config: Config, outcome: Document, plain: Document) -> Document:
    if outcome["exit_code"] or outcome["output"] != plain["output"]:
        raise InputError(f"{point.command[0]} went wrong in {point.scheme}: {outcome['errors']}")
    own = outcome["stats"]
    inferences = int(dict(word.split("=") for word in point.command[1:]).get("inferences", 1))
    derived = {
        "instructions_per_inference": own["instructions"] / inferences,
        "instructions_without_crypto": own["instructions"] - own["crypto_instructions"],
        "calls_and_faults": own["library_calls"] + own["faults"],
    }
    stats = own | experiment.comparison(own, plain["stats"]) | derived
    return {"compilers": toolchain.versions(), "config": config.keys(), "stats": stats}
