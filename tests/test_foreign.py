"""Files of other simulators, and names in upper case."""

import bz2
import gzip
import io
import lzma

import pytest
from conftest import sealsim
from sealsim import api, foreign
from sealsim._core import InputError

SAMPLES = [
    ("a Ramulator 2 read-write trace", "R 0,0,1,2,77,8\nW 0,0,1,2,77,16\n"),
    ("a DRAMsim3 or DRAMSim2 trace", "0x2000A5C0 READ  31\n0x1FF00FC0 WRITE   170\n"),
    ("a DRAMsim3 or DRAMSim2 trace", "0x7C00 P_MEM_RD 11\n0x7C40 P_FETCH 20\n"),
    ("a USIMM trace", "12 R 0x7f001240 0x400a10\n3 W 0x7f001280\n"),
    ("a trace from Valgrind's lackey", "==7== Lackey\nI  0401ab70,3\n S 1fff000d78,8\n"),
    ("a trace from Pin's pinatrace", "0x401000: W 0x7ffc10\n0x401004: R 0x7ffc10\n"),
    ("a trace from NVBit's mem_trace", "MEMTRACE: CTX 0x55 - grid_launch_id 0 - CTA 0,0,0\n"),
    ("a gem5 debug trace", "    500: system.cpu: A0 T0 : 0x400190 : xor\n"),
    ("gem5's statistics", "\n---------- Begin Simulation Statistics ----------\nsimTicks 9\n"),
    ("a gem5 configuration", "[root]\ntype=Root\n"),
    ("a GPGPU-Sim configuration", "# A GPU\n-gpgpu_n_clusters 80\n"),
    ("a Ramulator configuration", "Frontend:\n  impl: SimpleO3\n"),
    ("a DRAMsim3 configuration", "[dram_structure]\nprotocol = DDR4\n"),
]
BINARY_SAMPLES = [("a gem5 protobuf trace", b"gem5\x15\n\x0asystem.mon")]


@pytest.mark.parametrize(("name", "sample"), SAMPLES + BINARY_SAMPLES, ids=lambda it: str(it)[:20])
def test_each_format_is_named_however_it_is_saved(tmp_path, name, sample):
    plain = sample if isinstance(sample, bytes) else sample.encode()
    long = plain * 400
    forms = [plain, long, gzip.compress(long), lzma.compress(long, preset=0), bz2.compress(long)]
    if isinstance(sample, str):
        forms.append(sample.replace("\n", "\r\n").encode("utf-8-sig"))
    for contents, file in zip(
        forms, ["a.trace", "b", "c.gz", "d.trace.xz", "e.g", "F.TXT"], strict=False
    ):
        (tmp_path / file).write_bytes(contents)
        with pytest.raises(
            InputError, match=f"{file} looks like {name}, which sealsim cannot read"
        ):
            api.run(tmp_path / file)


def test_every_refused_format_has_a_sample():
    refused = {it.name for it in foreign.FORMATS if not it.importer}
    assert {name for name, _ in SAMPLES + BINARY_SAMPLES} == refused


@pytest.mark.parametrize(
    "contents", [b"", bytes(5000), b"gem5 is a simulator\n", b"I 10,4\nprose\n", b"\x1f\x8b\x08"]
)
def test_a_file_of_no_known_format_is_not_given_a_name(tmp_path, contents):
    (tmp_path / "a.trace").write_bytes(contents)
    with pytest.raises(InputError, match=r"a\.trace") as refusal:
        api.run(tmp_path / "a.trace")
    assert "looks like" not in str(refusal.value)
    assert "no kernel file" not in str(refusal.value)


def test_a_foreign_file_is_named_on_any_machine_and_as_a_machine(tmp_path):
    (tmp_path / "dram.trace").write_text(SAMPLES[0][1])
    refused = sealsim("run", tmp_path / "dram.trace", "-m", "dolos", status=2)
    refused.refused("looks like a Ramulator 2 read-write trace")
    (tmp_path / "gpgpusim.config").write_text("-gpgpu_n_clusters 80\n")
    with pytest.raises(InputError, match="looks like a GPGPU-Sim configuration"):
        api.run("nw", machine=tmp_path / "gpgpusim.config")


def test_a_cuda_source_may_have_an_upper_case_name(tmp_path):
    source = tmp_path / "MY PROGRAM.CU"
    source.write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    assert api.run(source, schemes="none", output=io.StringIO()).stats("none")["launches"] == 1


def test_an_upper_case_c_is_refused_as_what_it_is(tmp_path):
    (tmp_path / "LOG.C").write_text("#include <libpmem.h>\n")
    with pytest.raises(InputError, match=r"LOG.C is C\+\+ to a compiler"):
        api.run(tmp_path / "LOG.C")
