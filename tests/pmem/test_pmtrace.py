import io
import subprocess
from pathlib import Path

import pytest
from conftest import sealsim
from sealsim import InputError, api
from sealsim.pmem import toolchain

PROGRAMS = Path(__file__).parent / "programs"
STRICT = ["-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="module")
def flushes(tmp_path_factory):
    program = tmp_path_factory.mktemp("programs") / "a program"
    toolchain.compile_program(PROGRAMS / "flushes.c", program, STRICT)
    return program


def run(program, *args, **options):
    options = {"machine": "dolos", "schemes": "none", "output": io.StringIO()} | options
    return api.run(program, args=args, **options).document


def test_the_tool_compiles_without_warnings(tmp_path):
    toolchain.build_tool(tmp_path / "pmtrace", STRICT)


def test_each_flush_finds_the_line_that_was_stored_to(flushes):
    stats = run(flushes)["runs"][0]["stats"]
    # A non-temporal line counts as a flush, and a clflush as a fence too.
    assert [stats[name] for name in ("write_requests", "flushes", "fences")] == [9, 9, 3]
    assert 30 < stats["instructions"] < 200


def test_without_marks_the_whole_run_counts(flushes):
    stats = run(flushes, "unmarked")["runs"][0]["stats"]
    assert stats["flushes"] == 18
    assert stats["instructions"] > 50_000


@pytest.mark.parametrize(
    ("misdeed", "message"),
    [
        ("aio", "io_submit"),
        ("unopened", "must alternate"),
    ],
)
def test_what_cannot_be_traced_is_refused(flushes, misdeed, message):
    with pytest.raises(InputError, match=f"a program: .*{message}"):
        run(flushes, misdeed)


def test_the_recording_goes_on_through_exec(flushes):
    (own,) = run(flushes, "exec")["runs"]
    assert (own["config"]["cores"], own["stats"]["flushes"]) == (2, 18)


def test_a_program_can_go_on_from_a_fault(flushes):
    assert run(flushes, "fault")["failures"] == []


def test_a_program_that_fails_is_reported(flushes):
    failed, killed = run(flushes, "fail"), run(flushes, "signal")
    assert (failed["workload"]["exit_code"], len(failed["runs"])) == (3, 1)
    assert (killed["workload"]["exit_code"], killed["runs"]) == (128 + 15, [])


def test_an_instruction_that_valgrind_lacks_is_explained(flushes):
    killed = run(flushes, "avx512")
    assert "killed by SIGILL" in killed["failures"][0]
    assert "AVX-512" in killed["warnings"][0]


def test_an_unmodified_pmdk_program_finds_its_machine(tmp_path):
    program, trace = tmp_path / "app", tmp_path / "app.trace"
    subprocess.run(["gcc", PROGRAMS / "counter.c", "-o", program, "-lpmemobj"], check=True)
    recorded = sealsim("trace", "./app", "-o", trace, "--", "pool", cwd=tmp_path)
    assert "counted to 10" in recorded.out
    stats = sealsim("run", trace, "--json", "-").stats()
    assert list(stats) == ["none", "anubis", "dolos-full", "dolos-partial", "dolos-post"]
    assert stats["none"]["fences"] >= 30
    assert stats["anubis"]["slowdown"] > 1

    with pytest.raises(InputError, match=r"a CPU's trace.*-m dolos"):
        run(trace, machine="v100")
    with pytest.raises(InputError, match=r"nvm\.size leaves each core only 16KiB"):
        run(trace, settings={"nvm.size": "16KiB"})
    whole = trace.read_bytes()
    for damaged, message in [
        (whole[:-40], "truncated"),
        (whole[:500] + b"??" + whole[502:], "damaged"),
    ]:
        trace.write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            run(trace)


def test_a_missing_package_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    sealsim("run", "hashmap", status=2).refused("valgrind is missing", "apt-get install valgrind")


def test_names_stay_text_and_do_not_change_a_bundled_trace(monkeypatch, tmp_path):
    here = run("swap", size="small")
    odd = "-a, 'b\" $(touch ran) %p $LIB:"
    (tmp_path / odd).mkdir()
    monkeypatch.setenv("TMPDIR", odd)
    monkeypatch.setenv("SEALSIM_CACHE", f"@cache {odd}")
    monkeypatch.setenv("PADDING", "x" * 1000)
    # gcc takes @NAME for the options in the file NAME.
    (tmp_path / f"{odd}.c").write_text("name --no-such-option")
    (tmp_path / f"@{odd}.c").write_text("int main(void) { return 0; }")
    options = ("-m", "dolos", "-s", "none", "--json", "-")
    assert "LD_PRELOAD" not in sealsim("run", f"@{odd}.c", *options, cwd=tmp_path).err
    there = sealsim("run", "swap", "--size", "small", *options, cwd=tmp_path).stats()["none"]
    assert not list(tmp_path.rglob("ran"))
    for name in ("flushes", "fences", "nvm.writes"):
        assert there[name] == here["runs"][0]["stats"][name]
    assert there["instructions"] == pytest.approx(
        here["runs"][0]["stats"]["instructions"], rel=1e-3
    )
