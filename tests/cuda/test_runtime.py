import io
import signal
import subprocess

import pytest
import sealsim
from harness import build, passes, replay, run
from sealsim._core import InputError
from sealsim.cuda import toolchain

PAGE = 4096


@pytest.fixture
def case(tmp_path):
    return lambda name, **device: passes(build("runtime"), name, tmp_path, **device)


def allocations(outcome, kind):
    """Those of the program itself, without its module's small variables."""
    found = [fields for _, fields in outcome.events("alloc")]
    return [each["addr"] for each in found if each["kind"] == kind and each["bytes"] > 16]


def touches(outcome, *others):
    """Host accesses as (offset in the first managed allocation, bytes, write)."""
    base = allocations(outcome, "managed")[0]
    return [
        (fields["addr"] - base, fields["bytes"], fields["write"]) if kind == "host_access" else kind
        for kind, fields in outcome.events("host_access", *others)
    ]


def test_host_touches_are_recorded_by_page_and_in_order(case):
    outcome = case("touches")
    first, second = allocations(outcome, "managed")
    assert touches(outcome, "launch", "copy") == [
        (second - first, 100, True),
        (4 * PAGE, 6 * PAGE, True),
        "launch",
        (9 * PAGE, PAGE, False),
        (20 * PAGE, PAGE, False),
        (20 * PAGE, PAGE, True),
        "copy",
        (9 * PAGE, PAGE, False),
    ]


def test_files_move_through_managed_memory_and_are_seen(case):
    assert touches(case("files")) == [
        (PAGE, 601 * PAGE, False),
        (0, 601 * PAGE, True),
        (700 * PAGE, 2 * PAGE, True),
        (800 * PAGE, 20 * PAGE, True),
        (800 * PAGE, 20 * PAGE, False),
        (600 * PAGE, PAGE, False),
    ]


def test_scattered_touches_outnumber_the_mappings_that_linux_allows(case):
    assert touches(case("scattered")) == [(2 * page * PAGE, PAGE, False) for page in range(70000)]


def test_a_real_segmentation_fault_still_kills_the_program(tmp_path):
    assert run(build("runtime"), "crash", tmp_path).status == -signal.SIGSEGV


def test_streams_events_and_hints_reach_the_trace(case):
    outcome = case("streams")
    [shared], [device], [pinned] = (
        allocations(outcome, k) for k in ("managed", "device", "pinned")
    )
    (_, first), (_, second) = outcome.events("create_stream")
    assert (first["non_blocking"], second["non_blocking"]) == (False, True)
    first, second = first["stream"], second["stream"]
    event = outcome.events("record_event")[0][1]["event"]
    events = outcome.events()
    copy = {"bytes": 100, "blocking": False}
    assert events[events.index(("begin_region", {})) + 1 : events.index(("end_region", {}))] == [
        ("copy", {"to": {"device": device}, "from": {"pinned": pinned}, "stream": first} | copy),
        ("record_event", {"event": event, "stream": first}),
        ("wait_event", {"event": event, "stream": second}),
        ("advise", {"addr": shared, "bytes": PAGE, "advice": 3, "device": None}),
        ("prefetch", {"addr": shared, "bytes": PAGE, "device": 0, "stream": second}),
        ("copy", {"to": "pageable", "from": {"device": device}, "stream": 0} | copy),
        ("synchronize", {"stream": second}),
    ]


def test_each_device_has_its_own_memory_and_variables(case):
    device, launches = 0, []
    for kind, fields in case("devices", gpus=2, memory_bytes=4 << 20).events():
        device = fields["device"] if kind == "set_device" else device
        launches += [device] * (kind == "launch")
    assert launches == [0, 1]


def test_registered_memory_counts_as_pinned(case):
    [(_, copy)] = case("registered").events("copy")
    assert "pinned" in copy["from"]


def test_a_pitched_copy_is_one_event_of_its_own_bytes(case):
    assert [copy["bytes"] for _, copy in case("pitched").events("copy")] == [30, 30, 120, 12]


def test_queries_describe_the_profile(case):
    case("queries")


def test_every_symbol_of_nvidias_runtime_loads():
    def exported(library):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
        return {line.split()[-1] for line in listing.splitlines() if " T " in line}

    theirs = exported(toolchain.cuda_home() / "lib/libcudart.so.13")
    assert len(theirs) > 400
    assert theirs <= exported(toolchain.runtime_library())


def test_an_unsupported_call_fails_by_name(tmp_path):
    with pytest.raises(InputError, match="called cudaDeviceGraphMemTrim, which is not supported"):
        run(build("runtime"), "unsupported", tmp_path)


@pytest.mark.parametrize("way", ["_exit", "_Exit", "quick_exit"])
def test_a_program_that_skips_its_exit_handlers_leaves_a_whole_trace(case, way):
    assert len(case(way).events("launch")) == 1


def test_misuse_gets_the_errors_that_cuda_gives(case):
    assert "must raise cudaFuncAttributeMaxDynamicSharedMemorySize" in case("errors").warnings[0]


@pytest.mark.parametrize(("capability", "kib"), [(70, 96), (80, 164), (90, 228)])
def test_occupancy_agrees_with_nvidias_calculator(case, capability, kib):
    case("occupancy", capability=capability, shared_bytes_per_sm=kib << 10)


@pytest.mark.parametrize(
    ("machine", "properties"),
    [
        ("v100", "7.0, 870 GB/s, 96 KiB"),
        ("h100", "9.0, 3354 GB/s, 227 KiB"),
        ("graviton", "3.5, 336 GB/s, 48 KiB"),
    ],
)
def test_each_preset_reports_its_own_properties(machine, properties):
    assert replay(build("runtime"), "properties", machine)[1][0] == properties


@pytest.mark.parametrize("name", ["unchecked", "unchecked_call"])
def test_a_failed_launch_that_nobody_asks_about_fails_the_run(case, name):
    case(name)
    with pytest.raises(InputError, match=r"kernel tiled did not run.* 40000 B of shared memory"):
        case(name, shared_bytes_per_sm=32 << 10)


def test_a_failed_launch_that_the_program_asks_about_is_a_warning(case):
    [warning] = case("checked", shared_bytes_per_sm=32 << 10).warnings
    assert "kernel tiled did not run" in warning


def test_spills_cost_instructions_in_every_round_of_their_loop(case):
    launches = [launch for _, launch in case("spills").events("launch")]
    roomy, cramped, longer_roomy, longer_cramped = (it["warp_instructions"] for it in launches)
    assert [it["local_bytes"] > 0 for it in launches[:2]] == [False, True]
    # At least 32 of the 64 values are loaded and stored in each of the ten further rounds.
    assert (longer_cramped - cramped) - (longer_roomy - roomy) >= 10 * 2 * 32
    kernels = replay(build("runtime"), "spills", "v100")[0]["kernels"]
    cycles = {kernel["name"]: kernel["stats"]["kernel_cycles"] for kernel in kernels}
    assert cycles["cramped"] > 1.2 * cycles["roomy"]


@pytest.mark.parametrize(
    "name", ["timed_copy", "timed_memset", "timed_clock", "timed_sleep", "overlap"]
)
@pytest.mark.parametrize("machine", ["v100", "h100"])
def test_events_show_about_the_time_that_replay_gives(name, machine):
    # Events do not show the host's own calls.
    free_calls = {"api.event_record": "0ps", "host.synchronize_latency": "0ps"}
    result, printed = replay(build("runtime"), name, machine, **free_calls)
    assert 0.5 < float(printed[0]) / result["stats"]["seconds"] < 1.5


def test_a_kernel_that_watches_its_clock_takes_that_long():
    cycles = replay(build("runtime"), "timed_clock")[0]["stats"]["kernel_cycles"]
    assert cycles == pytest.approx(200_000, rel=0.1)


def test_kernels_in_different_streams_overlap():
    one, four = (replay(build("runtime"), name)[0]["stats"] for name in ("timed_clock", "overlap"))
    assert four["seconds"] < 1.5 * one["seconds"]


def test_memsets_on_different_gpus_overlap():
    two, four = (replay(build("runtime"), "memsets", "v100", gpus=n)[0]["stats"] for n in (2, 4))
    assert four["seconds"] < 1.5 * two["seconds"]


def test_a_second_gpu_faults_on_managed_pages():
    assert replay(build("runtime"), "handed_on", gpus=2)[0]["stats"]["uvm.batches"] >= 2


def test_the_host_waits_only_where_cuda_makes_it(case):
    events = case("synchrony", gpus=2).events()
    calls = events[events.index(("begin_region", {})) + 1 :]
    words = [kind + " and wait" * fields.get("blocking", False) for kind, fields in calls]
    assert [word for word in words if word != "set_device"] == [
        *("memset", "copy", "copy and wait", "synchronize", "copy"),
        *("alloc", "free_async", "synchronize"),
    ]


def test_a_trace_remembers_what_its_program_asked_about_the_device(tmp_path):
    def warnings(name, **settings):
        trace = tmp_path / name
        if not trace.exists():
            sealsim.trace(build("runtime"), trace, args=[name], output=io.StringIO())
        return sealsim.run(trace, schemes=["none"], settings=settings).warnings

    assert warnings("timed_clock", gpus=2, **{"sm.count": 4}) == []
    assert warnings("counts_sms", gpus=2, **{"l2.size": "3MiB"}) == []
    [warning] = warnings("counts_sms", **{"sm.count": 4})
    assert "asked for the number of SMs (sms 80, here 4)" in warning
    with pytest.raises(InputError, match="number of GPUs and was told 1, but this machine has 2"):
        warnings("memsets", gpus=2)
