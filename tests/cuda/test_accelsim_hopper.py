"""The instructions that Accel-Sim 2.0's tracer adds, in the form in which it writes them."""

import io
import itertools
import re

import pytest
from sealsim import api
from sealsim._core import InputError

DATA, SHARED = 0x7F0000200000, 0x7F6300000000
FULL, EMPTY = 0x400, 0x440
#: Far less than a load from DRAM takes, and more than a few instructions do.
MISS_CYCLES = 300
HEADER = f"""-grid dim = (1,1,1)
-block dim = ({{threads}},1,1)
-binary version = 90
-shmem base_addr = {SHARED:#x}
-accelsim tracer version = 6
"""
WORK = ["1 R9 MUFU.EX2 1 R9 0 0 0 NoVal"] * 100


def bulk(opcode="UTMALDG.2D", rows=2, base=DATA, mbarrier=FULL, listed=False, multicast="0"):
    """Rows of 16 elements of 8 bytes, 4 KiB apart."""
    places = [base + 4096 * row + 8 * column for row in range(rows) for column in range(16)]
    deltas = " ".join(str(after - before) for before, after in itertools.pairwise(places))
    count = len(places)
    where = f"3 {count} {' '.join(map(hex, places))}" if listed else f"4 {base:#x} {count} {deltas}"
    return f"0 {opcode} 0 8 {mbarrier:#010x} {multicast} {8 * count} 0 {where} -77 4096 NoVal"


def wait(mbarrier=FULL):
    values = "Val 1 00000000 32" + " 80000000" * 32
    return f"0 SYNCS.PHASECHK.TRANS64.TRYWAIT 2 R0 R4 4 1 {SHARED + mbarrier:#x} 0 0 0 {values}"


def bar(number, threads, kind="SYNC.DEFER_BLOCKING"):
    return f"0 BAR.{kind} 0 0 {number} {threads} Val"


@pytest.fixture
def replay(tmp_path):
    def run(*warps, rank=0):
        text = [HEADER.format(threads=32 * len(warps))]
        for warp, lines in enumerate(warps):
            for place, line in enumerate([*lines, "0 EXIT 0 0 0 0 NoVal"]):
                whole = line if line.startswith("0000 ") else f"{16 * place:04x} ffffffff {line}"
                text.append(f"0 0 0 {warp} 0 0 0 {rank} 0 0 {rank} {whole}")
        path = tmp_path / "kernel-1.trace"
        path.write_text("\n".join(text))
        result = api.run(path, machine="h100", schemes="none", output=io.StringIO())
        return {**result.stats("none"), "warnings": " ".join(result.warnings)}

    return run


@pytest.fixture
def cycles(replay):
    return lambda *warps: replay(*warps)["kernel_cycles"]


@pytest.mark.parametrize(
    ("line", "read"),
    [
        (bulk(), 256),
        (bulk(listed=True), 256),
        (bulk("UTMALDG.2D.MULTICAST", multicast="1 0x0003"), 256),
        (bulk("UBLKCP.S.G", rows=1), 128),
        (bulk(rows=1500), 192_000),
        (bulk("UTMAREDG.2D.ADD"), 256),
        (bulk("UTMASTG.2D"), 0),
        ("0000 00000000 0 UTMALDG.2D 0 0 0x0 0 0 0 4 0x0 0 0 0 NoVal", 0),
        ("0 UTMALDG.2D 0 2 0x00000400 0 0 256 4 0x0 0 0 0 NoVal", 0),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bulk_copy_reads_just_its_elements(replay, line, read):
    assert replay([line])["dram.read_bytes"] == read


@pytest.mark.parametrize("opcode", ["UTMASTG.2D", "UBLKCP.G.S"])
def test_a_bulk_store_fills_its_lines_in_l2(replay, opcode):
    stats = replay([bulk(opcode, rows=3), "0 MEMBAR.ALL.CTA 0 0 0 0 Val", bulk(rows=4)])
    assert stats["dram.read_bytes"] == 128


def test_a_wait_holds_a_warp_for_its_copies_to_that_mbarrier(cycles):
    overlapped = cycles([bulk(), wait(EMPTY), *WORK])
    assert cycles([bulk(), wait(FULL), *WORK]) > overlapped + MISS_CYCLES
    copy = f"0 LDGSTS.E.128 2 R1 R2 16 1 {DATA:#x} 16 0 0 NoVal"
    arrive = f"0 ARRIVES.LDGSTSBAR.64.ARVCNT 1 R0 8 1 {FULL:#x} 0 0 0 Val 1 00000000"
    reported = [copy, copy, arrive]
    assert (
        cycles([*reported, wait(FULL), *WORK])
        > cycles([*reported, wait(EMPTY), *WORK]) + MISS_CYCLES
    )


def test_a_producer_is_no_further_ahead_than_it_has_buffers(cycles):
    def producer(buffers):
        for turn in range(8):
            yield wait(EMPTY + 8 * (turn % buffers))
            for part in (0, 1):
                base = DATA + 8192 * (2 * turn + part)
                yield bulk(base=base, mbarrier=FULL + 8 * (turn % buffers))

    one, two, eight = (cycles(producer(buffers)) for buffers in (1, 2, 8))
    round_trip = (one - eight) / 7
    assert round_trip > MISS_CYCLES
    assert two == pytest.approx(eight + 3 * round_trip, rel=0.1)


def test_the_tracers_own_spinning_takes_no_time(replay):
    turn = [wait(), "0 BRA 0 0 4208 0 NoVal"]
    once, often = replay(turn), replay(turn * 500)
    assert (often["warp_instructions"], often["kernel_cycles"]) == (3, once["kernel_cycles"])
    assert replay([wait(), WORK[0], wait()])["warp_instructions"] == 4


@pytest.mark.parametrize(
    ("instruction", "multiply_adds"),
    [
        ("HGMMA.64x256x16.F32.BF16 1 R24 1", 16 * 256 * 16),
        ("HGMMA.64x64x16.F32 1 R24 0", 16 * 64 * 16),
        # Tensor cores do twice as many in 8 bits, and half as many in TF32.
        ("QGMMA.64x128x32.F32.E4M3.E4M3 1 R24 0", 16 * 128 * 32 // 2),
        ("HGMMA.64x128x8.F32.TF32 1 R24 0", 16 * 128 * 8 * 2),
        ("HMMA.16816.F32 0", 16 * 8 * 16),
        ("HMMA.1688.F32 0", 16 * 8 * 8),
        ("HMMA.1688.F32.TF32 0", 16 * 8 * 8 * 2),
        ("IMMA.16832.S8.S8 0", 16 * 8 * 32 // 2),
    ],
)
def test_tensor_cores_do_512_multiply_adds_a_cycle_for_a_warp(cycles, instruction, multiply_adds):
    line = f"{'1 R24' if 'GMMA' in instruction else '0'} {instruction} 0 0 0 NoVal"
    each = (cycles([line] * 800) - cycles([line] * 400)) / 400
    assert each == pytest.approx(multiply_adds / 512, rel=0.03)


@pytest.mark.parametrize(
    "waits",
    [
        bar(3, 64),
        "1 R0 BAR.SYNC 0 0 64 0 Val 1 00000003",
        "0 BAR.SYNC 1 R0 0 3 0 Val 1 00000040",
        "1 R9 BAR.SYNC 1 R9 0 0 0 Val 1 00400003 1 00400003",
    ],
)
def test_a_named_barrier_holds_only_the_warps_that_wait_at_it(replay, cycles, waits):
    start, alone = cycles([], [], []), cycles(WORK, [], [])
    stats = replay([*WORK, bar(3, 64, "ARV")], [waits, *WORK], [])
    assert stats["kernel_cycles"] - start == pytest.approx(2 * (alone - start), rel=0.05)
    assert not stats["warnings"]
    assert cycles([bar(3, 64, "ARV"), *WORK], [*WORK, waits], WORK) < alone + 100


def test_named_barriers_that_an_mbarrier_kept_in_order_cannot_hang(replay):
    """With no wait at the mbarrier, the first warp's two arrivals would open the barrier."""
    consumer = [bar(1, 64, "ARV"), wait(), bar(1, 64, "ARV")]
    producer = [*WORK, bar(1, 64), bulk(), bar(1, 64)]
    stats = replay([*consumer, *WORK], producer, ["0 NOVEL 0 0 0 0 NoVal"])
    assert "barriers for a part of a thread block (BAR) hold no warp" in stats["warnings"]
    assert (stats["warp_instructions"], stats["dram.read_bytes"]) == (210, 256)


def test_a_cluster_barrier_holds_the_blocks_own_warps(cycles):
    both = ["0 UCGABAR_ARV 0 0 0 0 Val", "0 UCGABAR_WAIT 0 0 0 0 Val"]
    assert cycles([*WORK, *both], [*both, *WORK]) > cycles([*WORK, *both], [*WORK, *both]) + 2000


def test_another_blocks_shared_memory_is_not_global_memory(replay):
    stats = replay([f"1 R4 LD.E 1 R2 4 1 {SHARED + (3 << 24):#x} 4 0 0 NoVal"], rank=1)
    assert stats["dram.read_bytes"] == 0
    assert "the blocks of a cluster run apart" in stats["warnings"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (wait(), "SYNCS"),
        (bulk(), "UTMALDG"),
        (bulk("UTMAPF.L2.2D"), "UTMAPF"),
        (f"0 CCTL.E.PF2 1 R4 4 1 {DATA:#x} 0 0 0 NoVal", "CCTL.PF"),
        ("0 UBLKCP.S.G 0 16 0x00000400 0 16 0 4 0x0 1 0 0 NoVal", "TOOL_COMPRESS=0"),
        ("0 UBLKCP.S.S 0 16 0x01000400 0 64 0 4 0x0 4 0 0 NoVal", "cluster"),
        ("0 STAS 2 R2 R0 4 1 0x1000440 0 0 0 NoVal", "STAS"),
        ("0 UCGABAR_WAIT 0 0 0 0 Val", "UCGABAR"),
        ("1 R24 HGMMA.64x8x16.F32 1 R24 1 0 0 0 Val 1 00000000 1 00000000", "HGMMA"),
        ("1 R0 BAR.ARV 0 0 32 0", "BAR"),
        ("0000 ffffffff 0 REPLAY_START 0 0 0 0", "REPLAY_START"),
        ("0 UTCHMMA 0 0 0 0 NoVal", "UTCHMMA"),
    ],
    ids=lambda value: value[:16],
)
def test_what_is_not_timed_as_on_a_gpu_is_named(replay, line, name):
    assert name in replay([line])["warnings"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 UTMALDG.2D 0 0 0", "this tracer did not record what UTMALDG.2D copies"),
        (bulk("UNOVEL"), "the memory instruction UNOVEL is not supported"),
        (bulk().replace(" 32 8 ", " 99 8 "), "expected an address below 2^55 for each element"),
        (bulk().replace(" 32 8 ", " 4000000000 8 "), "expected a bulk copy of at most 1 MiB"),
        (bar(16, 32), "expected a barrier below 16"),
        (bar(1, 64), "expected a barrier below 16, for no more threads than a block has"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_line_is_refused(replay, line, message):
    with pytest.raises(InputError, match=re.escape(f"line 7: {message}")):
        replay([line])
