"""Files of each format version, which every later release must open. Never write them again."""

import sealsim
from conftest import V1


def test_a_gpu_trace_opens():
    result = sealsim.run(V1 / "gpu.trace", schemes="pssm", verify=True)
    stats, stored = result.stats("none"), sealsim.load(V1 / "run.json")
    assert (stats["launches"], stats["warp_instructions"]) == (3, 8832)
    assert stats["pcie.copy_bytes"] == 6 * 8192
    assert result.document["trace_hash"] == stored.document["trace_hash"]
    assert result.failures == []


def test_a_persistent_memory_trace_opens():
    result = sealsim.run(V1 / "pmem.trace", schemes="anubis", verify=True)
    assert "does not say which accesses depend on others" in result.warnings[0]
    stats = result.stats("none")
    assert [stats[name] for name in ("instructions", "flushes", "fences")] == [21459, 30, 21]


def test_a_result_opens_whole(tmp_path):
    stored = sealsim.load(V1 / "run.json")
    assert stored.warnings == []
    assert stored.to_frame()["scheme"].to_list() == ["none", "pssm", "salus"]
    assert stored.to_frame("kernels")["launches"].to_list() == [3, 3, 3]
    stored.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (V1 / "run.json").read_text()


RENAMED = {
    "pssm.minor_bits": ["security.minor_bits"],
    "security.cache_ways": [f"security.{cache}_ways" for cache in ("counter", "mac", "tree")],
}


def test_its_keys_and_statistics_are_all_still_there():
    for old in sealsim.load(V1 / "run.json").document["runs"]:
        how = {"machine": V1 / "machine.toml", "schemes": old["scheme"], "settings": old["config"]}
        new = sealsim.run(V1 / "gpu.trace", **how).document["runs"][-1]
        for key, value in old["config"].items():
            assert all(new["config"][name] == value for name in RENAMED.get(key, [key]))
        assert set(old["stats"]) <= set(new["stats"])


def test_a_sweeps_file_runs(tmp_path):
    assert sealsim.sweep(V1 / "sweep.toml", tmp_path).document["points"]["total"] == 4


def test_format_1_keeps_its_times_and_says_so():
    def run(version, pipelines):
        how = {"machine": V1 / "machine.toml", "settings": {"sm.pipelines": pipelines}}
        result = sealsim.run(V1.with_name(version) / "gpu.trace", schemes="none", **how)
        return result.stats("none")["kernel_cycles"], "has format 1" in str(result.warnings)

    cycles, _ = run("v1", "gpgpu-sim")
    assert run("v1", "gpgpu-sim") == run("v2", "gpgpu-sim") == (cycles, False)
    assert run("v1", "h100") == (cycles, True)
    assert run("v2", "h100")[0] < cycles


def test_a_trace_of_threads_opens():
    result = sealsim.run(V1.with_name("v2") / "threads.trace", schemes="anubis", verify=True)
    stats, cores = result.stats("none"), result.document["runs"][0]["config"]["cores"]
    assert (cores, stats["flushes"], result.failures) == (3, 16, [])
    assert stats["l1.software_prefetches"] > 0 and stats["thread_stall_cycles"] > 0


def test_a_gpu_trace_of_format_2_opens():
    trace = V1.with_name("v2") / "gpu.trace"
    assert trace.read_bytes()[8] == 2
    result = sealsim.run(trace, machine=V1 / "machine.toml", schemes="pssm", verify=True)
    assert (result.stats("none")["launches"], result.stats("none")["warp_instructions"]) == (
        3,
        8832,
    )
    assert result.failures == []
