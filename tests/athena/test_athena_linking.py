"""A link that protects nothing, or whose layout is unsafe, fails."""

import re
import shutil

import pytest
from athena_programs import HALTED, PROGRAMS, built, measure, small
from sealsim._core import InputError
from sealsim.athena import emulator, experiment, toolchain
from sealsim.athena.config import Config, Mode
from sealsim.processes import run_tool

BOARD_SCRIPT = (toolchain.BOARD / "board.ld").read_text()
CONFIG = small(Mode.mot)


def link(folder, script, *objects):
    """Links `objects`, or else contexts.c, with the text `script`."""
    (folder / "board.ld").write_text(script)
    flags = toolchain.link_flags(CONFIG)
    flags[flags.index("-T") + 1] = folder / "board.ld"
    objects = objects or [built("contexts", CONFIG).with_suffix(".o")]
    run_tool([toolchain.GCC, *toolchain.CORTEX_M7, *objects, *flags, "-o", folder / "a.elf"], "it")
    return folder / "a.elf"


def naming_files(pattern, rest="RAM"):
    """The board's script, with only the files that match in the arena, as the README has it."""
    script = BOARD_SCRIPT.replace("    *(.data .data.*)", f"    {pattern}(.data .data.*)")
    script = script.replace("    *(.bss .bss.* COMMON)", f"    {pattern}(.bss .bss.* COMMON)")
    others = f".rest (NOLOAD) : {{ *(.bss .bss.* COMMON) }} > {rest}\n  .other :"
    return script.replace(".other :", others)


def as_cmake_names_it(folder):
    path = folder / "CMakeFiles/firmware.dir/app/contexts.c.obj"
    path.parent.mkdir(parents=True)
    return shutil.copy(built("contexts", CONFIG).with_suffix(".o"), path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("RAM (rw) : ORIGIN = 0x20000000", "RAM (rw) : ORIGIN = 0x70000000", "the stack must"),
        ("FLASH (rx) : ORIGIN = 0x00000000", "FLASH (rx) : ORIGIN = 0x90000000", "code and const"),
        ("*libathena.a:(.bss .bss.* COMMON)", "", "(?s)keys must be on chip.*mapping region must"),
        ("LENGTH = 14M", "LENGTH = 13M", "eighths"),
        (
            "> UNPROTECTED",
            "> ARENA",
            "section .athena.heap .* overlaps section .athena.unprotected",
        ),
        (".athena.data : ALIGN(8) {", ".athena.data : { . += 8;", "begin at the arena's start"),
    ],
)
def test_an_unsafe_layout_fails(tmp_path, old, new, message):
    assert old in BOARD_SCRIPT
    with pytest.raises(InputError, match=message):
        link(tmp_path, BOARD_SCRIPT.replace(old, new))


def test_a_section_with_no_place_fails(tmp_path):
    script = BOARD_SCRIPT.replace("INPUT_SECTION_FLAGS(SHF_ALLOC & SHF_WRITE) *(*)", "")
    with pytest.raises(InputError, match="no place for a variable's section"):
        link(tmp_path, script, built("places", CONFIG).with_suffix(".o"))


def test_an_attribute_protects_a_constant(tmp_path):
    outcome = measure("constants.c", CONFIG)
    assert outcome.output == "119, off chip\n"
    assert (outcome.stats["emulated_accesses"], outcome.stats["plaintext_bytes_off_chip"]) == (0, 0)
    script = BOARD_SCRIPT.replace("*(.athena.constants)", "")
    with pytest.raises(InputError, match="no place for a variable's section"):
        link(tmp_path, script, built("constants", CONFIG).with_suffix(".o"))


@pytest.mark.parametrize(
    ("flags", "emulated"), [([], 512), (["-fplugin-arg-athena-constants=1"], 0)]
)
def test_a_linker_rule_protects_constants(tmp_path, flags, emulated):
    firmware = experiment.Firmware(str(PROGRAMS / "constants.c"), flags=["-DWHERE=", *flags])
    code = experiment.compile_object(firmware, CONFIG, tmp_path / "model.o")
    script = BOARD_SCRIPT.replace("*(.rodata ", "EXCLUDE_FILE(*model.o) *(.rodata ")
    script = script.replace("*(.athena.constants)", "*model.o(.rodata .rodata.*)")
    outcome = emulator.execute(link(tmp_path, script, code))
    assert (outcome.output, outcome.stats["plaintext_bytes_off_chip"]) == ("119, off chip\n", 0)
    # The rule moves printf's format too, and the C library reads that by faults.
    assert 0 < outcome.stats["emulated_accesses"] - emulated < 40


def test_a_pattern_that_misses_cmakes_objects_fails(tmp_path):
    with pytest.raises(InputError, match="nothing is protected: no object's name matches"):
        link(tmp_path, naming_files("*app/*.o"), as_cmake_names_it(tmp_path))


def test_the_readmes_pattern_takes_cmakes_objects(tmp_path):
    readme = (toolchain.SOURCE / "README.md").read_text()
    (pattern,) = set(re.findall(r"(\*app/\S*)\(\.", readme))
    outcome = emulator.execute(link(tmp_path, naming_files(pattern), as_cmake_names_it(tmp_path)))
    assert (outcome.exit_code, outcome.stats["plaintext_bytes_off_chip"]) == (0, 0)
    assert outcome.stats["blocks_written"] > 100


def test_a_link_with_no_instrumented_file_fails(tmp_path):
    with pytest.raises(InputError, match="no file was compiled with the plug-in"):
        link(tmp_path, BOARD_SCRIPT, built("places", Config(Mode.off)).with_suffix(".o"))


@pytest.mark.parametrize(("rest", "status"), [("RAM", 0), ("UNPROTECTED", HALTED)])
def test_other_files_may_stay_on_chip_but_not_lie_in_clear(tmp_path, rest, status):
    source = tmp_path / "driver.c"
    source.write_text("char packet[64];")
    driver = experiment.compile_object(experiment.Firmware(str(source)), CONFIG, tmp_path / "d.o")
    program = link(tmp_path, naming_files("*.obj", rest), as_cmake_names_it(tmp_path), driver)
    outcome = emulator.execute(program)
    assert outcome.exit_code == status
    assert ("outside the arena" in outcome.errors) == (status == HALTED)


def test_a_library_is_protected_whatever_its_folder_is_called(tmp_path):
    library = tmp_path / "arm-none-eabi/libapp.a"
    library.parent.mkdir()
    run_tool(["arm-none-eabi-ar", "rcs", library, as_cmake_names_it(tmp_path)], "it")
    program = link(tmp_path, BOARD_SCRIPT, "-Wl,-u,main", library)
    assert emulator.execute(program).stats["blocks_written"] > 100


@pytest.mark.parametrize(
    ("mode", "runtime", "symbol"),
    [
        (Mode.mot, Config(Mode.mot, daes=True), "athena_(mot|tlb)_block32.*"),
        (Mode.mst, small(Mode.basic), "athena_mst_block32"),
    ],
)
def test_other_settings_fail(tmp_path, mode, runtime, symbol):
    code = built("contexts", small(mode)).with_suffix(".o")
    with pytest.raises(InputError, match=f"undefined reference to `{symbol}'"):
        experiment.link(code, runtime, tmp_path / "a.elf", "it")
