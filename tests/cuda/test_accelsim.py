import json
import lzma
import re
import struct

import pytest
from conftest import ROOT, sealsim
from harness import DEVICE, Outcome
from sealsim import api
from sealsim._core import InputError
from sealsim.cuda import accelsim
from sealsim.storage import PRESETS

REAL = ROOT.parent / "shared/reference/accel-sim-traces"
DATA = 0x7F0000200000
HEADER = """-kernel name = _Z4copyPf
-grid dim = (2,1,1)
-block dim = (36,1,1)
-nregs = 16
-shmem base_addr = 0x00007f1000000000
-local mem base_addr = 0x00007f0f00000000
-accelsim tracer version = {version}
-enable lineinfo = {lineinfo}

#traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width
"""
PLACES = [(block, warp) for block in (0, 1) for warp in (0, 1)]
CLUSTER = "1 0 0 0 0 0 0 "


def program(block, warp, mode=1, use="R5"):
    """A warp's lines. Its first four lanes load 8 bytes each, 64 bytes apart."""
    base, full = DATA + 4096 * block + 256 * warp, "0000000f" if warp else "ffffffff"
    addresses = [
        " ".join(hex(base + 64 * lane) for lane in range(4)),
        f"{base:#x} 64",
        f"{base:#x} 64 64 64",
    ][mode]
    return [
        f"0000 0000000f 1 R4 LDG.E.64.SYS 1 R2 8 {mode} {addresses}",
        "0010 00000000 1 R9 LDG.E 1 R2 4 1 0x0 0",
        f"0020 {full} 1 R6 FADD 2 {use} R255 0",
        f"0030 {full} 0 BAR.SYNC 0 0",
        "0040 00000001 0 ST.E 2 R2 R6 4 0 0x7f1000000010",
        "0050 00000001 0 STL 2 R1 R6 4 0 0xfffff0",
        f"0060 00000001 0 STG.E 2 R2 R6 4 0 {DATA + (8 << 20):#x}",
        f"0070 {full} 0 EXIT 0 0",
    ]


def kernel(
    version="3", raw=False, lineinfo=0, immediate="", places=PLACES, lines=program, more="", **how
):
    """`more` is what a raw line has after the warp. With any, a grouped file has cluster lines."""

    def body(block, warp):
        columns = f"{block} 0 0 {warp} {more}" if raw or version == "1.2" else ""
        return [columns + "17 " * lineinfo + line + immediate for line in lines(block, warp, **how)]

    text = [HEADER.format(version=version, lineinfo=lineinfo)]
    if raw:
        turns = zip(*(body(*place) for place in reversed(places)), strict=True)
        return "\n".join(text + [line for turn in turns for line in turn]) + "\n"
    for block in sorted({block for block, _ in places}):
        text += ["#BEGIN_TB", f"thread block = {block},0,0"]
        text += [f"cluster id = {block},0,0\ncluster cta = 0,0,0\ncluster rank = 0"] * bool(more)
        for warp in (0, 1):
            text += [f"warp = {warp}", f"insts = {len(body(block, warp))}", *body(block, warp)]
        text.append("#END_TB")
    return "\n".join(text) + "\n"


def tracez(lines=program, chunk_lines=3):
    """The same kernel in version 6. Each zstd frame is one block that is stored as it is."""

    def words(*numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers)

    data = HEADER.format(version=6, lineinfo=0).encode() + b"\0" + words(0, chunk_lines)
    index = words(2)
    for block, warp in PLACES:
        body = [f"{line} 0 0 NoVal " for line in lines(block, warp)]
        chunks = [body[start : start + chunk_lines] for start in range(0, len(body), chunk_lines)]
        index += words(block, 0, 0, block, 0, 0, 0, 0, 0, 0, 2) * (warp == 0)
        index += words(len(body), len(chunks), len(data), 0, *map(len, chunks))
        data += words(len(body), len(chunks))
        for text in ("\n".join(chunk).encode() for chunk in chunks):
            frame = (
                b"\x28\xb5\x2f\xfd\xa0" + words(len(text)) + words(len(text) << 3 | 1)[:3] + text
            )
            data += words(len(frame)) + frame
    return data + index + words(len(data), 0)


def as_it_is(contents):
    return contents if isinstance(contents, bytes) else contents.encode()


@pytest.fixture
def imported(tmp_path):
    def convert(text, name="kernel-1.traceg", encode=as_it_is, source=""):
        folder = tmp_path / f"tracé {len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        (folder / name).write_bytes(encode(text))
        listed = (
            f"cudaMalloc,{DATA:#x},8\nMemcpyHtoD,{DATA:#018x},100\n{name.removesuffix('.xz')}\n"
        )
        (folder / "kernelslist.g").write_bytes(encode(listed))
        accelsim.import_trace(folder / source, DEVICE, folder / "out")
        return folder / "out"

    return convert


def test_the_timeline_has_inferred_allocations_and_exact_counts(imported):
    outcome = Outcome(0, [], "", imported(kernel()))
    allocations = [(each["addr"], each["bytes"]) for _, each in outcome.events("alloc")]
    assert allocations == [(DATA, 8192), (DATA + (8 << 20), 4096)]
    (_, copy), (_, launch) = outcome.events("copy", "launch")
    assert (copy["to"], copy["bytes"]) == ({"device": DATA}, 100)
    assert (launch["kernel"], launch["local_bytes"]) == ("copy", 16)
    assert launch["warp_instructions"] == 4 * 8
    assert launch["thread_instructions"] == 4 * 7 + 2 * 3 * 36


@pytest.mark.parametrize(
    "form",
    [
        {"version": "1.2"},
        {"version": "4", "lineinfo": 1},
        {"version": "4", "immediate": " 0"},
        {"version": "5", "immediate": " -3"},
        {"version": "1.2", "raw": True},
        {"version": "5", "raw": True, "lineinfo": 1, "immediate": " 0"},
        {"version": "5", "immediate": " 0 0", "more": CLUSTER},
        {"version": "5", "immediate": " 0 0", "more": CLUSTER, "raw": True},
        {"version": "5", "immediate": " 0", "more": "107 12 ", "raw": True},
        {"version": "6", "immediate": " 0 0 NoVal", "more": CLUSTER},
        {"version": "6", "immediate": " 0 0 NoVal", "more": CLUSTER, "raw": True, "lineinfo": 1},
        {"version": "6", "immediate": " 0 0 NoVal", "more": CLUSTER + "107 12 ", "raw": True},
        {"mode": 0},
        {"mode": 2},
    ],
    ids=str,
)
def test_every_form_gives_the_same_trace(imported, form):
    assert imported(kernel(**form)).read_bytes() == imported(kernel()).read_bytes()


@pytest.mark.parametrize("chunk_lines", [1, 3, 2048])
def test_a_tracez_file_gives_the_same_trace(imported, chunk_lines):
    trace = imported(tracez(chunk_lines=chunk_lines), "kernel-1.tracez")
    assert trace.read_bytes() == imported(kernel()).read_bytes()


def test_a_damaged_tracez_file_is_refused(imported):
    whole = tracez()
    index, frame = struct.unpack("<Q", whole[-8:])[0], whole.index(b"\x28\xb5")

    def changed(at, number):
        return whole[:at] + struct.pack("<I", number) + whole[at + 4 :]

    cases = [(whole[:length], "") for length in range(0, len(whole), 23)]
    cases += [
        (whole[:-1], "cut short or damaged: it does not end with the place of its index"),
        (kernel().encode(), "does not start with a .tracez file's header"),
        (changed(whole.index(0) + 1, 2**32 - 1), "dictionary is larger than 1 MiB"),
        (changed(index, 2**32 - 1), "a part of it ends too soon"),
        (changed(index, 1), "its index goes on after the last block"),
        (changed(index + 48, 9), "its index does not match a warp"),
        (changed(frame - 4, 2**32 - 1), "need more bytes than it has"),
        (changed(frame - 4, 20), "a chunk ends within its zstd frame"),
        (changed(frame, 0), "cut short or damaged"),
        (whole.replace(b"R255", b"X255"), "line 23, unpacked: expected a register"),
    ]
    for contents, message in cases:
        with pytest.raises(InputError, match=f"kernel-1.tracez: .*{re.escape(message)}"):
            imported(contents, "kernel-1.tracez")
    with pytest.raises(InputError, match="run unxz"):
        imported(lzma.compress(whole), "kernel-1.tracez.xz")


def test_names_may_be_in_upper_case(imported):
    plain = imported(tracez(), "kernel-1.tracez")
    folder = plain.parent
    for name in ("kernel-1.tracez", "kernelslist.g"):
        (folder / name).rename(folder / name.upper())
    for source in (folder, folder / "KERNELSLIST.G"):
        api.trace(source, folder / "again")
        assert Outcome(0, [], "", folder / "again").events() == Outcome(0, [], "", plain).events()


def test_how_files_are_saved_changes_nothing(imported):
    def windows(text):
        return text.replace("\n", " \r\n\r\n").encode("utf-8-sig")

    def packed(text):
        return lzma.compress(text.encode())

    plain = imported(kernel()).read_bytes()
    assert imported(kernel(), encode=windows, source="kernelslist.g").read_bytes() == plain
    assert imported(kernel(), "kernel-1-ctx_0x5.traceg.xz", packed).read_bytes() == plain


def test_a_warp_waits_only_for_the_registers_that_a_load_fills(imported):
    runs = (api.run(imported(kernel(use=use)), schemes="none") for use in ("R4", "R5", "R7"))
    low, high, other = (run.stats("none")["kernel_cycles"] for run in runs)
    assert low == high > other


def test_a_raw_file_has_each_asynchronous_copy_twice(imported):
    def copying(block, warp, twice=False):
        to_shared = ["0000 00000001 0 LDGSTS.E.128 2 R1 R2 16 0 0x7f1000000000"] * twice
        from_global = f"0000 00000001 0 LDGSTS.E.128 2 R1 R2 16 0 {DATA:#x}"
        return [*to_shared, from_global, *program(block, warp)]

    raw = imported(kernel(raw=True, lines=copying, twice=True))
    assert raw.read_bytes() == imported(kernel(lines=copying)).read_bytes()
    # With source lines, Accel-Sim's grouping keeps both for most masks.
    for twice in (False, True):
        grouped = imported(kernel(lineinfo=1, lines=copying, twice=twice))
        assert grouped.read_bytes() == raw.read_bytes()


def test_what_is_approximated_is_reported(imported):
    trace = imported(kernel(places=PLACES[2:]).replace("FADD", "NOVEL.X"))
    (trace.parent / "kernel-2.traceg").write_text(kernel())
    result = api.trace(trace.parent, trace.with_name("kept"))
    assert api.run(trace.with_name("kept")).warnings == result.warnings
    warnings = " ".join(result.warnings)
    assert "the list stops before kernel-2.traceg" in warnings
    assert "plain arithmetic, with no memory access: NOVEL (2)" in warnings
    assert "1 thread blocks have no instructions" in warnings
    assert Outcome(0, [], "", trace).events("launch")[0][1]["grid"] == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (kernel(version="7"), "line 7: this is version 7, and sealsim reads"),
        (kernel(immediate=" 0 0 0"), "line 16: expected the end of the line"),
        (kernel(immediate=" 0 0 Val 1 0"), "expected 1 or 32 values for each register"),
        (kernel(raw=True, more="0 0 0 "), "line 12: expected"),
        (kernel()[:-10], "expected"),
        (kernel().removesuffix("#END_TB\n"), "cut short within a thread block"),
        (kernel(raw=True).replace("EXIT", "NOP"), "4 warps never exit"),
        (kernel().replace("insts = 8", "insts = 9"), "line 24: the warp lacks 1 of"),
        (kernel(mode=2).replace(" 64 64 64", " 64"), "line 16: expected an address"),
        (kernel().replace("block = 1,0,0", "block = 2,0,0"), "outside the grid"),
        (kernel().replace("block = 1,0,0", "block = 0,0,0"), "has already ended"),
        (kernel().replace("(36,1,1)", "(36,36,1)"), "1 to 1024 threads"),
        (kernel().replace("STG", "NOVEL"), "memory instruction NOVEL.E is not supported"),
        (kernel() + "0" * (8 << 20), "longer than 8 MiB"),
        (kernel(places=[]), "cut short: it has 0 of the grid's 2 thread blocks"),
        (kernel(places=PLACES[:2]), "cut short: it has 1 of the grid's 2 thread blocks"),
        (kernel(places=PLACES[2:], raw=True), "it has 1 of"),
        (kernel(places=PLACES[:3], raw=True), "cut short: 1 warps never start"),
        (kernel().replace("EXIT", "NOP"), "line 24: the warp before this never exits"),
        (kernel(lines=lambda *_: []), "holds no instructions"),
    ],
    ids=lambda value: value[:30] if "\n" not in value else "",
)
def test_a_bad_file_is_refused_with_its_line(imported, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        imported(text)


@pytest.mark.parametrize("raw", [False, True])
def test_a_file_that_is_cut_at_any_line_or_in_its_packing_is_refused(imported, raw):
    text = kernel(raw=raw)
    for end in re.finditer("\n", text[:-1]):
        with pytest.raises(InputError):
            imported(text[: end.end()])
    packed = lzma.compress(text.encode())
    for length in [*range(0, len(packed), 29), len(packed) - 1]:
        with pytest.raises(InputError):
            imported(
                text,
                "kernel-1.xz",
                lambda given, n=length: packed[:n] if given == text else given.encode(),
            )


def test_a_folder_with_no_trace_is_refused(tmp_path):
    sealsim("run", tmp_path, status=2).refused("holds no Accel-Sim trace")


@pytest.mark.skipif(not REAL.exists(), reason="the reference traces are absent")
def test_real_traces_give_their_counts_on_every_gpu(tmp_path):
    row = r"^\| `(v[\w-]+)` \|.*?\| (\d+) \| ([\d,]+) \| ([\d,]+) \|"
    sets = re.findall(row, (REAL / "README.md").read_text(), re.MULTILINE)
    presets = [path.stem for path in PRESETS.glob("*.toml")]
    machines = [name for name in presets if '"sm.count"' in json.dumps(api.show(name).document)]
    assert len(sets) == 5
    assert "v100" in machines
    for name, *counts in sets:
        accelsim.import_trace(REAL / name, DEVICE, tmp_path / name)
        for machine in machines:
            stats = api.run(tmp_path / name, machine=machine, schemes="none").stats("none")
            keys = ("launches", "warp_instructions", "thread_instructions")
            assert [stats[key] for key in keys] == [int(n.replace(",", "")) for n in counts]
