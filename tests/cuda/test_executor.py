import pytest
from conftest import sealsim
from harness import PROGRAMS, build, cases, passes, run
from sealsim._core import InputError

LEVELS = pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
CULPRIT = "kernel misbehave: block (1, 0, 0), thread (37, 0, 0): "


def line_of(text):
    lines = (PROGRAMS / "threads.cu").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("family", cases("arithmetic"))
def test_instructions_agree_with_the_host(family, tmp_path):
    passes(build("arithmetic"), family, tmp_path)


@LEVELS
@pytest.mark.parametrize("case", cases("threads"))
def test_threads_run_and_cooperate(case, flags, tmp_path):
    passes(build("threads", *flags), case, tmp_path)


@pytest.mark.parametrize("case", cases("units"))
def test_textures_and_tensor_cores(case, tmp_path):
    passes(build("units", "--extended-lambda"), case, tmp_path)


def test_a_stray_load_passes_where_it_would_on_a_gpu(tmp_path, monkeypatch):
    [warning] = passes(build("threads"), "stray", tmp_path).warnings
    assert "kernel halo loads from out of bounds" in warning
    assert f"threads.cu line {line_of('[int(threadIdx.x) - 1] + 1')})" in warning
    with pytest.raises(InputError, match="discards the value, set SEALSIM_STRAY_LOADS=1"):
        run(build("threads"), "stray_far", tmp_path)
    monkeypatch.setenv("SEALSIM_STRAY_LOADS", "1")
    passes(build("threads"), "stray_far", tmp_path)
    with pytest.raises(InputError, match="out-of-bounds"):
        run(build("threads"), "global_bounds", tmp_path)
    monkeypatch.setenv("SEALSIM_STRAY_LOADS", "0")
    with pytest.raises(InputError, match="out-of-bounds"):
        run(build("threads"), "stray", tmp_path)


def test_a_program_goes_on_after_an_assertion_that_it_handles(tmp_path, capfd):
    outcome = passes(build("threads"), "handled_assertion", tmp_path)
    assert "thread: [37,0,0] Assertion `how < 6` failed." in capfd.readouterr().err
    assert [launch["grid"][0] for _, launch in outcome.events("launch")] == [1, 2]
    assert "only the 1 blocks that had ended are timed" in outcome.warnings[0]


def test_device_printf(tmp_path):
    lines = passes(build("threads"), "printing", tmp_path).out.splitlines()
    assert lines[:2] == [f"{n}| 1.50|text|10000000000|z|%" for n in (-1, -2)]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("shared_bounds", CULPRIT + "out-of-bounds access of 4 bytes at address 0x420: shared"),
        ("local_bounds", "local memory has"),
        ("misaligned", CULPRIT + "misaligned access of 4 bytes"),
        ("assertion", CULPRIT + "assertion failed: how < 6"),
        ("ignored_assertion", CULPRIT + "assertion failed: how < 6"),
        ("overflow", CULPRIT + "the stack of"),
        ("bad_free", "which malloc did not give"),
        ("deadlock", "block (1, 0, 0) is deadlocked"),
    ],
)
def test_a_fault_names_its_cause(case, message, tmp_path):
    with pytest.raises(InputError) as raised:
        run(build("threads"), case, tmp_path)
    assert message in str(raised.value)


@pytest.mark.parametrize("case", ["locked", "locked_and_counting"])
def test_a_lock_that_is_never_released_is_refused_long_before_the_limit(case, tmp_path):
    with pytest.raises(InputError, match="wait for a lock or a flag that does not change"):
        run(build("threads"), case, tmp_path, max_instructions=1_000_000)


@pytest.mark.parametrize(
    ("case", "phrases"),
    [
        (
            "global_bounds",
            [
                CULPRIT + "out-of-bounds access of 4 bytes at address 0x202000000190",
                "offset 400 from the allocation of 400 bytes",
                f"threads.cu line {line_of('data[100] = 1')},",
            ],
        ),
        (
            "unsupported",
            [CULPRIT, "txq.width.b32 is not supported", f"threads.cu line {line_of('txq')},"],
        ),
        ("endless", ["kernel misbehave: it seems endless", "--max-instructions"]),
    ],
)
def test_a_fault_is_one_message_and_status_2(case, phrases, tmp_path):
    options = ["-o", tmp_path / "trace", "--max-instructions", 100_000]
    sealsim("trace", build("threads"), *options, "--", case, status=2).refused(*phrases)
    assert not (tmp_path / "trace").exists()
