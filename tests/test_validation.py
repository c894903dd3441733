import statistics

import validation


def test_the_v100_agrees_with_gpgpu_sim(capfd):
    comparisons = validation.compare()
    assert capfd.readouterr().err.split() == ["PASS"] * 8
    assert all(comparison.exit_code == 0 for comparison in comparisons)

    cycles, dram = validation.cycle_errors(comparisons), validation.dram_errors(comparisons)
    assert statistics.mean(cycles) <= 0.20
    assert max(cycles) <= 0.40
    assert len(dram) == 5
    assert statistics.mean(dram) <= 0.15
    for comparison in comparisons:
        # The reference ran PTX from an older compiler, so the counts are close but not equal.
        for ours, theirs in ("warp_instructions", "warp_insts"), ("l2.accesses", "l2_accesses"):
            assert abs(comparison.stats[ours] / comparison.reference[theirs] - 1) < 0.15
