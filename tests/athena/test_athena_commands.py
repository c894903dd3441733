"""`sealsim athena` and its measurements."""

import json
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from athena_programs import ODD_NAME, built, small
from conftest import in_process, sealsim
from sealsim import athena_run
from sealsim._core import InputError
from sealsim.athena import emulator, experiment, toolchain
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.experiment import Firmware

SMALL = ["--set", "smr.size=128B", "--set", "smr.block_size=32", "--set", "mst.regions=2"]
SUM = """#include <athena.h>
#include <athena_measure.h>
#include <stdio.h>
_Alignas(256) int values[1024];
int main(int argc, char **argv) {
  for (int i = 0; i < 1024; i++) values[i] = i;
  athena_flush();
  athena_measure_begin();
  int sum = 0;
  for (int i = 0; i < 1024; i++) sum += values[i];
  athena_measure_end();
  printf("%d\\n", sum);
  return argc - 1;
}"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "a sum, of values.c"
    path.write_text(SUM)
    return path


def test_run_reports_each_mode(source):
    document = sealsim(
        "athena", "run", source, *SMALL, "--set", "smr.cipher=aes", "--json", "-"
    ).json
    stats = {run["mode"]: run["stats"] for run in document["runs"]}
    assert list(stats) == list(Mode)
    assert {run["output"] for run in document["runs"]} == {"523776\n"}

    def each(name):
        return [own[name] for own in stats.values()]

    # 4 KiB are 128 blocks of 32 bytes, and the baseline fetches 16 bytes for each load.
    assert each("blocks_fetched") == [0, 1024, 128, 128, 128]
    assert each("aes_calls") == [0, 1024, 256, 256, 256]
    assert each("library_calls") == [0, 1024, 1024, 128, 0]
    assert each("faults") == [0, 0, 0, 0, 128]
    assert each("plaintext_bytes_off_chip")[0] >= 4096
    assert each("plaintext_bytes_off_chip")[1:] == [0] * 4
    assert all(size > 0 for size in each("added_flash_bytes")[1:] + each("added_ram_bytes")[1:])
    assert all(count > 0 for count in each("translation_instructions")[1:])


def test_cc_links_a_program_that_run_takes(source, tmp_path):
    program = tmp_path / "sum.elf"
    sealsim("athena", "cc", "--mode=mst", *SMALL, "-O2", source, "-o", program)
    result = sealsim("athena", "run", program, "--json", "-", "--", "a,b", status=1)
    (run,) = result.json["runs"]
    assert (run["mode"], run["exit_code"], run["output"]) == ("mst", 1, "523776\n")
    sealsim("athena", "run", program, "--daes", status=2).refused("already built")


@pytest.mark.parametrize(
    ("statement", "failure"),
    [
        ('printf("%d", guarded)', "printed other output"),
        ('fprintf(stderr, "%d", guarded)', "printed other output"),
        ("putchar(0xFE + guarded)", "printed other output"),
        ("return !guarded", "but the plain build with 1"),
    ],
)
def test_a_difference_from_the_plain_build_fails(source, capsys, statement, failure):
    source.write_text(
        f"""#include <stdio.h>
        extern char __athena_block_size[];
        int main(void) {{ volatile int guarded = (int)__athena_block_size > 16; {statement}; }}"""
    )
    assert in_process("athena", "run", source, "--mode", "mot", "--daes", "--json", "-") == 1
    (found,) = json.loads(capsys.readouterr().out)["failures"]
    assert failure in found


def test_run_takes_several_sources(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.c").write_text(
        """#include <stdio.h>
        int next(void);
        int main(int argc, char **argv) { printf("%d %s\\n", next(), argv[argc - 1]); }"""
    )
    (tmp_path / "b.cc").write_text('int count = 7; extern "C" int next() { return count++; }')
    assert in_process("athena", "run", "a.c", "b.cc", "--mode", "mot", "--daes", "--", "x.c") == 0
    assert capsys.readouterr().out.startswith("7 x.c\n")
    with pytest.raises(InputError, match=r"missing\.c is not a C, C\+\+ or assembly file"):
        athena_run(["a.c", "missing.c"])


def test_a_key_that_no_mode_uses_is_refused(source):
    with pytest.raises(InputError, match="hoist changes nothing here"):
        athena_run(source, modes="off", settings={"mot.hoist": False})


def test_names_stay_text(tmp_path, monkeypatch):
    folder = tmp_path / ODD_NAME
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    (folder / "a.elf").write_text("--version")
    (folder / f"-{ODD_NAME}.c").write_text(SUM)
    shutil.copy(built("contexts", small(Mode.mot)), "@a.elf")
    assert athena_run(f"-{ODD_NAME}.c", modes="mot", daes=True, dump="-a,b").failures == []
    assert (folder / "-a,b").stat().st_size == emulator.OFF_CHIP_BYTES
    result = athena_run("@a.elf", args=["--athena-report=ran", "exclusive"])
    assert "in uninstrumented_exclusive at contexts.c" in result.warnings[0]
    assert not list(tmp_path.rglob("ran"))


def test_qemu_dies_with_sealsim(source):
    source.write_text("int main() { for (;;); }")
    command = [sys.executable, "-m", "sealsim", "athena", "run", source, "--mode", "off"]
    # A killed sealsim leaves its temporary files.
    with psutil.Popen(command, env=os.environ | {"TMPDIR": str(source.parent)}) as parent:
        while not (found := [child for child in parent.children() if is_emulating(child)]):
            assert parent.poll() is None
            time.sleep(0.05)
        parent.kill()
    deadline = time.monotonic() + 30
    while is_emulating(found[0]) and time.monotonic() < deadline:
        time.sleep(0.05)
    if is_emulating(found[0]):
        found[0].kill()
        pytest.fail("QEMU was still running")


def is_emulating(process):
    try:
        return process.cmdline()[:2] == [toolchain.QEMU, "-machine"]
    except psutil.NoSuchProcess:
        return False


def test_the_audit_of_write_backs_is_not_counted(source, tmp_path):
    source.write_text(SUM.replace("  athena_flush();\n  athena_measure_begin();\n", ""))
    config = small(Mode.basic)
    code = experiment.compile_object(Firmware(str(source)), config, tmp_path / "a.o")
    audited = emulator.execute(experiment.link(code, config, tmp_path / "a.elf", "it"))
    # With its audit emptied, the wrapper costs less, and the count must not change.
    empty = tmp_path / "empty.c"
    empty.write_text(
        """__attribute__((section(".athena.on_chip"))) unsigned audit_sum;
        void audit_write(void) {}"""
    )
    command = [toolchain.GCC, *toolchain.CORTEX_M7, code, empty, *toolchain.link_flags(config)]
    subprocess.run([*command, "-o", tmp_path / "b.elf"], check=True)
    bare = emulator.execute(tmp_path / "b.elf")
    assert (audited.bypassed, bare.bypassed) == (False, True)
    assert audited.stats["blocks_written"] > 100
    assert audited.stats["instructions"] == bare.stats["instructions"]


def test_hoisting_leaves_almost_no_translation(source):
    """With the data resident, that is: what remains is about 80 instructions for each block."""
    source.write_text(SUM.replace("athena_flush();", ""))
    firmware, hoisted = Firmware(str(source)), Config(Mode.mot, daes=True)
    configs = Config(Mode.off), hoisted, Config(Mode.mot, daes=True, hoist=0)
    plain, fast, slow = (experiment.measure(firmware, c).stats["instructions"] for c in configs)
    assert plain < fast < 1.5 * plain
    assert slow > 2 * plain


def test_a_program_that_stays_on_chip_costs_little(source):
    source.write_text(
        """static const unsigned char table[256] = {3, 1, 4, 1, 5, 9, 2, 6};
        __attribute__((noipa)) void mix(unsigned *state, const unsigned char *bytes, int count) {
          for (int i = 0; i < count; i++) state[bytes[i] % 8] += table[state[i % 8] % 256] + i;
        }
        int main(void) {
          unsigned state[8] = {0};
          for (int i = 0; i < 100; i++) mix(state, table, 20);
        }"""
    )
    configs = Config(Mode.off), Config(Mode.mot, daes=True), small(Mode.mst)
    plain, *others = (experiment.measure(Firmware(str(source)), c).stats for c in configs)
    assert all(own["instructions"] < 1.1 * plain["instructions"] for own in others)


def test_instructions_are_counted_exactly(source):
    source.write_text(
        """#include <athena_measure.h>
        #include <stdlib.h>
        int word;
        int main(int argc, char **argv) {
          int rounds = atoi(argv[1]);
          athena_measure_begin();
          __asm volatile("1: mov r0, sp; bl athena_load4; subs %0, #1; bne 1b"
                         : "+r"(rounds) :: "r0", "r1", "r2", "r3", "ip", "lr", "cc");
          athena_measure_end();
        }"""
    )
    few, many = (
        experiment.measure(Firmware(str(source), [str(rounds)]), Config(Mode.off)).stats
        for rounds in (1, 100_001)
    )
    # The plain runtime's load is two instructions.
    assert many["instructions"] - few["instructions"] == 6 * 100_000
    assert many["library_calls"] == 100_001


@pytest.mark.parametrize(
    ("mode", "settings", "message"),
    [
        (Mode.mot, {"smr.sise": "1"}, "did you mean 'smr.size'"),
        (Mode.mot, {"smr.size": "4GB"}, "smr.size=4GB"),
        (Mode.mot, {"smr.size": "1000"}, "whole blocks"),
        (Mode.mot, {"smr.block_size": "48"}, "power of two"),
        (Mode.mot, {"smr.ways": "3"}, "a divisor"),
        (Mode.mot, {"smr.ways": "4", "mot.entries": "4"}, "more ways than memo entries"),
        (Mode.mot, {"mot.hoist": "2"}, "true or false"),
        (Mode.mot, {"smr.cipher": "des"}, "aes or chacha20"),
        (Mode.mst, {"mst.regions": "7"}, "from 1 to 6"),
    ],
)
def test_bad_settings(mode, settings, message):
    with pytest.raises(InputError, match=message):
        configure(mode, settings=settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int main() { return x; }", "does not build"),
        ("int main() { for (;;); }", "had not ended"),
        ("int f(volatile int n) { return f(n + 1) * n; } int main() { return f(0); }", "its stack"),
        ("char big[15 << 20]; int main(int n) { return big[n]; }", "ARENA"),
    ],
)
def test_bad_programs(source, text, message):
    source.write_text(text)
    timeout = 0.5 if message == "had not ended" else 120
    with pytest.raises(InputError, match=message):
        experiment.measure(Firmware(str(source), timeout=timeout), Config(Mode.off))


@pytest.mark.parametrize(
    ("name", "message"),
    [("fan", "fann"), (__file__, "neither a source file"), (sys.executable, "not linked for")],
)
def test_bad_workloads(name, message):
    with pytest.raises(InputError, match=message):
        Firmware(name).is_linked()


def test_missing_packages_are_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=r"gcc-arm-none-eabi qemu-system-arm libnewlib"):
        toolchain.versions()
