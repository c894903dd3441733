"""Checks that programs print under ATHENA what their plain builds print.

Each runs in every protected mode at -O0, -O2 and -Os, with a mapping region of a few blocks.
"""

import argparse
import itertools
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sealsim._core import InputError
from sealsim.athena import experiment
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.emulator import Outcome, execute
from sealsim.athena.experiment import Firmware
from sealsim.workloads import embedded

#: Whether to use DAES, and the keys.
Region = tuple[bool, Mapping[str, object]]

LEVELS = ("0", "2", "s")
#: Batches of programs take these in turn.
REGIONS: Sequence[Region] = (
    (False, {"smr.size": 128, "smr.block_size": 32, "mst.regions": 2}),
    (True, {"smr.size": 64, "smr.block_size": 16, "smr.ways": 2, "mst.regions": 1}),
    (True, {"smr.size": 256, "smr.block_size": 64, "daes.sets": 1}),
    (True, {"smr.size": 512, "smr.block_size": 256}),
    (False, {"smr.size": 256, "smr.block_size": 64, "smr.cipher": "aes", "mot.hoist": False}),
)
_CSMITH = ("csmith", "--max-funcs", "4", "--max-block-depth", "3", "--max-block-size", "3")
#: Csmith's programs need not end.
_MOST_INSTRUCTIONS, _PLAIN_SECONDS = 300_000, 3
#: A shorter one has too few variables to fill even a small region.
_SHORTEST_CSMITH = 10_000
_BATCH = 10
_OWN_NAMES = re.compile(r"\b(main|far|(g_|func_|loop|S|U)[0-9]+)\b")
_TYPES = ("uint8_t", "int16_t", "uint32_t", "uint64_t", "loose32")
_FLAGS = (
    "-w",
    "-g0",
    "-fno-strict-aliasing",
    "-I/usr/include/csmith",
    f"-I{Path(__file__).parent}",
)


@dataclass
class Tally:
    programs: int = 0
    runs: int = 0
    runs_with_evictions: int = 0
    failures: int = 0


def protected_runs(
    firmware: Firmware, region: Region, levels: Sequence[str] = LEVELS
) -> Iterator[tuple[str, Outcome]]:
    configs = [configure(mode, *region) for mode in Mode if mode is not Mode.off]
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        for level in levels:
            at_level = replace(firmware, level=level)
            for _, sharing in itertools.groupby(configs, Config.plugin_arguments):
                code = None
                for config in sharing:
                    code = code or experiment.compile_object(at_level, config, Path(folder, "a.o"))
                    program = experiment.link(code, config, Path(folder, "a.elf"), firmware.name)
                    yield f"{config.mode} -O{level}", execute(program, firmware.args, 900)


def compare(name: str, plain: Outcome, runs: Iterator[tuple[str, Outcome]], tally: Tally) -> None:
    try:
        for title, outcome in runs:
            tally.runs += 1
            tally.runs_with_evictions += outcome.stats["blocks_written"] > 0
            exposed = outcome.stats.get("plaintext_bytes_off_chip")
            if (outcome.output, outcome.exit_code, exposed) != (plain.output, plain.exit_code, 0):
                tally.failures += 1
                print(f"{name}, {title}: expected {plain.output!r}, but got {outcome}", flush=True)
    except InputError as error:
        tally.failures += 1
        print(f"{name}: {error}", flush=True)


def csmith_program(seed: int) -> str | None:
    with tempfile.TemporaryDirectory(prefix="sealsim-") as litter:
        command = [*_CSMITH, "--no-argc", "--seed", str(seed)]
        done = subprocess.run(command, cwd=litter, capture_output=True, text=True, check=True)
    if len(done.stdout) < _SHORTEST_CSMITH:
        return None
    return done.stdout.replace("csmith.h", "athena_csmith.h")


def strided_program(seed: int) -> str:
    """Loops for hoisting, which Csmith seldom writes: they overlap, straddle and reverse."""
    pick = random.Random(seed)

    def element() -> str:
        stride = pick.choice((1, 1, 1, -1, -1, 2, 3, 0, 17))
        index = pick.choice((f"{stride} * i + {pick.randint(-2, 2)}",) * 7 + ("sum % 16",))
        return f"{pick.choice('abc')}[{index}]"

    def statement() -> str:
        return pick.choice(
            (
                f"{element()} = {element()} + sum;",
                f"sum = sum * 31 + {element()};",
                f"{element()} ^= i;",
                f"if (sum & 4) {element()} = previous; else sum += {element()};",
                f"{{ uint32_t now = {element()}; sum += now - previous; previous = now; }}",
            )
        )

    functions, calls = [], []
    for number in range(8):
        head = pick.choice(
            ("int i = 0; i < n; i++", "int i = n; i > 0; i--", "int i = 0; i < n; i += 3")
        )
        types = [pick.choice(_TYPES) for _ in "abc"]
        body = " ".join(statement() for _ in range(pick.randint(1, 4)))
        functions.append(
            f"__attribute__((noipa)) uint32_t loop{number}({types[0]} *a, {types[1]} *b, "
            f"{types[2]} *c, int n, uint32_t sum) {{ uint32_t previous = 0;\n"
            f"  for (int r = 0; r < n % 3; r++) for ({head}) {{ {body} }} return sum + previous; }}"
        )
        for _ in range(3):
            places = [
                f"(void *)({pick.choice(('far', 'far', 'far', 'near'))} + 6144 + "
                f"{pick.randrange(24) * (1 if kind in ('uint8_t', 'loose32') else 8)})"
                for kind in types
            ]
            calls.append(f"  sum = loop{number}({', '.join(places)}, {pick.randint(0, 41)}, sum);")
    return "\n".join(
        [
            "#include <stdint.h>\n#include <stdio.h>",
            "typedef uint32_t __attribute__((aligned(1))) loose32;",
            "_Alignas(8) uint8_t far[12800];",
            *functions,
            "int main(void) { _Alignas(8) uint8_t near[12800] = {0}; uint32_t sum = 1;",
            "  for (int i = 5600; i < 6800; i++) near[i] = ~(far[i] = i * 37 >> 2);",
            *calls,
            "  for (int i = 0; i < 12800; i += 4)",
            "    sum = sum * 33 + *(uint32_t *)&far[i] + 3 * *(uint32_t *)&near[i];",
            '  printf("%lx\\n", (unsigned long)sum); }',
        ]
    )


def check_generated(
    generate: Callable[[int], str | None],
    count: int,
    first_seed: int = 1,
    levels: Sequence[str] = LEVELS,
    regions: Sequence[Region] = REGIONS,
) -> Tally:
    """Starting the tools costs more than a small program does, so programs go ten to a file."""
    tally = Tally()
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        firmware = Firmware(str(Path(folder, "program.c")), level="0", flags=_FLAGS)
        programs = itertools.islice(_ending_programs(generate, first_seed, firmware), count)
        for region in itertools.cycle(regions):
            if not (batch := list(itertools.islice(programs, _BATCH))):
                break
            Path(firmware.name).write_text(_one_file({seed: text for seed, text, _ in batch}))
            plain = replace(batch[0][2], output="".join(each.output for _, _, each in batch))
            name = f"seeds {batch[0][0]} to {batch[-1][0]}"
            compare(name, plain, protected_runs(firmware, region, levels), tally)
            tally.programs += len(batch)
            print(f"{name}: {tally}", flush=True)
    return tally


def check_workloads(count: int) -> Tally:
    tally = Tally()
    for number, name in enumerate(list(embedded())[:count]):
        plain = experiment.measure(Firmware(name), Config(Mode.off))
        region = (bool(number % 2), {"smr.size": "8KiB"})
        compare(name, plain, protected_runs(Firmware(name), region), tally)
        # With its activations off chip too, the baseline would take many minutes.
        firmware = Firmware(name, ["activations=off-chip"])
        configs = [configure(mode, *region) for mode in Mode if mode.has_smr]
        runs = ((str(config.mode), experiment.measure(firmware, config)) for config in configs)
        compare(f"{name} activations=off-chip", plain, runs, tally)
        tally.programs += 1
        print(f"{name}: {tally}", flush=True)
    return tally


def _ending_programs(
    generate: Callable[[int], str | None], first_seed: int, firmware: Firmware
) -> Iterator[tuple[int, str, Outcome]]:
    """Each one's seed, text and plain run."""
    source, plain = Path(firmware.name), Config(Mode.off)
    for seed in itertools.count(first_seed):
        if not (text := generate(seed)):
            continue
        source.write_text(text)
        code = experiment.compile_object(firmware, plain, source.with_suffix(".o"))
        program = experiment.link(code, plain, source.with_suffix(".elf"), firmware.name)
        try:
            outcome = execute(program, timeout=_PLAIN_SECONDS)
        except InputError:
            continue
        # Csmith may point at a packed member, and then even the plain build crashes.
        if outcome.exit_code == 0 and outcome.stats["instructions"] <= _MOST_INSTRUCTIONS:
            yield seed, text, outcome


def _one_file(programs: Mapping[int, str]) -> str:
    parts = [f"__attribute__((noipa)) int main_{seed}(void);" for seed in programs]
    parts += [_OWN_NAMES.sub(rf"\g<0>_{seed}", text) for seed, text in programs.items()]
    calls = "".join(f"main_{seed}(); " for seed in programs)
    return "\n".join([*parts, f"int main(void) {{ {calls}}}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["csmith", "strided", "workloads"])
    parser.add_argument("count", type=int, help="how many programs")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    options, started = parser.parse_args(), time.time()
    if options.kind == "workloads":
        tally = check_workloads(options.count)
    elif options.kind == "csmith":
        tally = check_generated(csmith_program, options.count, options.seed)
    else:
        tally = check_generated(strided_program, options.count, options.seed, levels=("2", "3"))
    print(f"{options.kind}: {tally}, in {time.time() - started:.0f} s")
    sys.exit(tally.failures > 0)


if __name__ == "__main__":
    main()
