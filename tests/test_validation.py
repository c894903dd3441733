import statistics

import cpu_dram
import gpgpu_sim
import h100
import nsight
import pytest
import sealsim
from correlation import error, mean_error


def test_the_v100_agrees_with_gpgpu_sim(capfd):
    comparisons = gpgpu_sim.compare()
    assert capfd.readouterr().err.split() == ["PASS"] * 8
    assert all(comparison.exit_code == 0 for comparison in comparisons)

    cycles, dram = gpgpu_sim.cycle_errors(comparisons), gpgpu_sim.dram_errors(comparisons)
    assert statistics.mean(cycles) <= 0.10
    assert max(cycles) <= 0.40
    assert len(dram) == 5
    assert statistics.mean(dram) <= 0.15
    for comparison in comparisons:
        # The reference ran PTX from an older compiler, so the counts are close but not equal.
        for ours, theirs in ("warp_instructions", "warp_insts"), ("l2.accesses", "l2_accesses"):
            assert abs(comparison.stats[ours] / comparison.reference[theirs] - 1) < 0.15


def test_cpu_dram_agrees_with_ramulator_on_generated_traces():
    comparisons = cpu_dram.compare("ramulator-generated")
    assert len(comparisons) == 8
    assert mean_error(each.ipc for each in comparisons) <= 0.15
    for each in comparisons:
        assert abs(error(each.lines)) < 0.01, each.trace
        # Back to back, a stream gains from our mapping of addresses to bank groups.
        if each.trace not in ("stream-0", "copy-0"):
            assert abs(error(each.ipc)) < 0.05, each.trace


def test_calls_take_what_they_take_on_an_h100(tmp_path):
    for name, pairs in h100.calls(h100.build(tmp_path)).items():
        assert max(abs(error(pair)) for pair in pairs) < 0.15, name


SUMMARY = 'Time (%),Total Time (ns),Instances,Name\n75,3000,2,"k(int, int)"\n25,1000,1,j()\n'
TRACE = "Start (us),Duration (us),GrdX,Name\n1,9,,[CUDA memcpy]\n20,1.5,8,k()\n30,2.5,8,k()\n\n"
RETYPED = SUMMARY.upper().replace(",", ", ") + "  \n"


@pytest.mark.parametrize(
    "text", [SUMMARY, TRACE, "Processing [a.sqlite]...\n\n" + SUMMARY, RETYPED]
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_nsights_reports_are_read(text, encoding, newline, tmp_path):
    (tmp_path / "a.csv").write_text(text, encoding=encoding, newline=newline)
    assert nsight.measured_seconds(tmp_path / "a.csv") == pytest.approx(4e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "is no CSV of"),
        (SUMMARY.replace("1000", "soon"), r"a.csv:3: expected a time"),
        (SUMMARY.splitlines()[0], "has no kernel"),
        (SUMMARY, "but no a or a.cu"),
    ],
)
def test_a_bad_report_is_refused(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(sealsim.InputError, match=message):
        nsight.compare(tmp_path, "h100-nvl")


def test_a_users_program_is_compared_with_its_reports(tmp_path):
    h100.build(tmp_path)
    (tmp_path / "calls.args").write_text("cudaLaunchKernel 3")
    for name in "calls.csv", "calls.cc.csv":
        (tmp_path / name).write_text(SUMMARY)
    pairs = nsight.compare(tmp_path, "h100-nvl")
    assert sorted(pairs) == ["calls", "calls.cc"]
    assert all(abs(error(pair)) < 0.2 for pair in pairs.values())
