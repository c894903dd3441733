"""Preempts ATHENA's tasks and handlers at many periods, and measures how long an interrupt waits.

The program is tests/athena/programs/tasks.c.
"""

import argparse
import random
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from athena_campaign import Region
from sealsim.athena import experiment, toolchain
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.emulator import Outcome, execute
from sealsim.athena.experiment import Firmware
from sealsim.processes import run_tool

SOURCE = Path(__file__).parent.parent / "tests/athena/programs/tasks.c"
#: Each holds less than the tasks use.
REGIONS: Sequence[Region] = (
    (True, {"smr.size": 512, "smr.block_size": 32, "mot.entries": 2, "mst.regions": 2}),
    (False, {"smr.size": 1536, "smr.block_size": 256, "mot.entries": 2, "mst.regions": 1}),
    (False, {"smr.size": 768, "smr.block_size": 64, "mot.entries": 3, "smr.cipher": "aes"}),
    (True, {"smr.size": 768, "smr.block_size": 64, "mot.entries": 3, "mot.hoist": False}),
)
#: In ticks, of which there are 3.2 for each instruction.
_SHORTEST_GAP, _LONGEST_GAP = 1_500, 60_000
_MOST_ARGUMENTS = 30


def preempted(config: Config, gaps: Sequence[int], level: str = "2") -> Outcome:
    """The baseline's handlers are so slow that at the same gaps its tasks would hardly run."""
    scale = 20 if config.mode is Mode.baseline else 1
    firmware = Firmware(str(SOURCE), [str(gap * scale) for gap in gaps], level)
    return experiment.measure(firmware, config)


def switches_and_nestings(outcome: Outcome) -> tuple[int, ...]:
    return tuple(int(count) for count in re.findall(r"\d+", outcome.errors))


def longest_wait(config: Config) -> int:
    """In instructions. It leaves out the board's audit, which runs with interrupts masked."""
    flags = [flag for flag in toolchain.link_flags(config) if not flag.endswith("count.flags")]
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        code = experiment.compile_object(Firmware(str(SOURCE)), config, Path(folder, "a.o"))
        program = code.with_suffix(".elf")
        run_tool([toolchain.GCC, *toolchain.CORTEX_M7, code, *flags, "-o", program], SOURCE.name)
        return int(execute(program, ["latency"], 120).output)


def stress(periods: int, seed: int) -> int:
    """Gives the number of runs that went wrong."""
    pick, failures = random.Random(seed), 0
    for done in range(0, periods, _MOST_ARGUMENTS):
        count = min(_MOST_ARGUMENTS, periods - done)
        ratio = _LONGEST_GAP / _SHORTEST_GAP
        gaps = [round(_SHORTEST_GAP * ratio ** pick.random()) for _ in range(count)]
        expected = preempted(Config(Mode.off), gaps).output
        runs = [(Config(Mode.baseline), "2")]
        for region, level in zip(REGIONS, "2232", strict=True):
            runs += [(configure(mode, *region), level) for mode in Mode if mode.has_smr]
        runs += [(configure(Mode.mot, *REGIONS[0]), level) for level in "0s"]
        for config, level in runs:
            outcome = preempted(config, gaps, level)
            exposed = outcome.stats.get("plaintext_bytes_off_chip")
            is_right = (outcome.output, outcome.exit_code, exposed) == (expected, 0, 0)
            failures += not is_right
            verdict = outcome.errors.strip() if is_right else f"FAILED at {gaps}: {outcome}"
            print(f"{config.mode}, {config.block_size} B, -O{level}: {verdict}", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("periods", type=int, help="how many periods")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    failures = stress(options.periods, options.seed)
    plain = longest_wait(Config(Mode.off))
    print(f"The longest wait added, in instructions; the plain build's is {plain}")
    print(f"baseline: {longest_wait(Config(Mode.baseline)) - plain}")
    for name, daes, cipher in (
        ("ChaCha20", False, "chacha20"),
        ("AES", False, "aes"),
        ("DAES", True, "aes"),
    ):
        settings = {"smr.size": "8KiB", "smr.cipher": cipher}
        waits = {
            mode: longest_wait(configure(mode, daes, settings)) for mode in Mode if mode.has_smr
        }
        print(f"{name}:", ", ".join(f"{mode} {wait - plain}" for mode, wait in waits.items()))
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
