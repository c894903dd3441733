"""ATHENA without sealsim: Make, CMake and the STM32H743's port. And what a link reports."""

import shutil
import struct
import subprocess

from athena_programs import ODD_NAME, PROGRAMS
from conftest import sealsim
from sealsim.athena import emulator, toolchain
from sealsim.processes import run_tool


def make_example(folder, *variables):
    command = ["make", "-s", "run", f"ATHENA_PLUGIN={toolchain.plugin()}", *variables]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_example_builds_with_make_alone(tmp_path):
    example = shutil.copytree(toolchain.SOURCE, tmp_path / ODD_NAME) / "example"
    (example / f"@{ODD_NAME}").symlink_to(toolchain.MBEDTLS)
    variables = [f"MBEDTLS_DIR=@{ODD_NAME}", "BUILD=-$(touch)`true`,'a'"]
    done = make_example(example, *(text.replace("$", "$$") for text in variables))
    assert "has the highest pulse, 135\nrecords readable in external RAM: 0\n" in done.stdout, done
    assert done.stderr == ""
    assert not list(tmp_path.rglob("ran"))


def test_make_refuses_a_name_that_it_cannot_quote():
    done = make_example(toolchain.SOURCE / "example", "MBEDTLS_DIR=.", "BUILD=a b")
    assert "Make cannot take a space" in done.stderr


def cmake(source, build, *definitions):
    """Gives what the build printed."""
    known = [f"MBEDTLS_DIR={toolchain.MBEDTLS}", f"ATHENA_PLUGIN={toolchain.plugin()}"]
    command = [
        "cmake",
        "-S",
        source,
        "-B",
        build,
        *(f"-D{each}" for each in [*known, *definitions]),
    ]
    run_tool([*command, "--toolchain", toolchain.SOURCE / "arm-none-eabi.cmake"], "it")
    return run_tool(["cmake", "--build", build], "it")


def places(report):
    """The title that each variable is listed under."""
    found, title = {}, ""
    for line in report.splitlines():
        if line.startswith(" "):
            found[line.split()[-1]] = title
        else:
            title = line
    return found


def test_the_stm32h743_port_builds_with_cmake(tmp_path):
    listed = places(cmake(toolchain.SOURCE / "example", tmp_path))
    assert listed["records"].startswith("Protected")
    assert "on-chip RAM" in listed["athena_chacha20_key"]
    image = tmp_path / "logger.bin"
    run_tool(["arm-none-eabi-objcopy", "-O", "binary", tmp_path / "logger.elf", image], "it")
    stack, reset, _, hard_fault, memory_fault = struct.unpack_from("<5I", image.read_bytes())
    assert (stack, reset >> 24, hard_fault) == (0x2002_0000, 0x08, memory_fault)


def test_a_cmake_project_with_a_library_and_cxx_runs(tmp_path):
    project = tmp_path / "a project"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.20)
        project(firmware C CXX)
        include("{toolchain.SOURCE}/athena.cmake")
        add_library(counter counter.c)
        athena_protect(counter)
        add_executable(firmware main.cc)
        athena_protect(firmware BOARD mps2-an500)
        target_link_libraries(firmware counter)"""
    )
    (project / "counter.c").write_text(
        "int counts[9]; int next(int *by) { return counts[8] += *by; }"
    )
    (project / "main.cc").write_text(
        """extern "C" int next(int *), printf(const char *, ...);
        int main() {
          int *by = new int(21);
          next(by);
          printf("%d %d", next(by), by > (int *)0x60000000);
        }"""
    )
    cmake(project, project / "build", "ATHENA_MODE=mst")
    outcome = emulator.execute(project / "build/firmware.elf")
    assert (outcome.mode, outcome.output) == ("mst", "42 1")
    assert outcome.stats["plaintext_bytes_off_chip"] == 0


def test_cc_reports_what_is_protected(tmp_path):
    arguments = ["--daes", "--report", PROGRAMS / "contexts.c", "-o", tmp_path / "a.elf"]
    listed = places(sealsim("athena", "cc", *arguments).out)
    assert listed["far"].startswith("Protected")
    assert listed["frame"].startswith("NOT PROTECTED")
    assert "on-chip RAM" in listed["near"]
    assert "flash" in listed["vectors"]
