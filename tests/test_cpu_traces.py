"""ChampSim's and Ramulator's traces, from a file to a result."""

import bz2
import gzip
import lzma
import random
import struct

import pytest
from conftest import sealsim
from sealsim import api, foreign
from sealsim._core import InputError

LINKS = 500
#: Each in a page of its own, so all miss.
ADDRESSES = [page << 12 for page in random.Random(21).sample(range(1, 1 << 30), LINKS)]


def champsim(address, base=4):
    """A load into register 3."""
    return struct.pack("<Q2x2B4B16x4Q", 0x400A10, 3, 0, base, 0, 0, 0, address, 0, 0, 0)


def cloudsuite(address):
    return struct.pack("<Q2xB3xB3x6x32xQ24x2B6x", 0x400A10, 3, 4, address, 1, 1)


#: The trace of an access to an address, its instructions, and a part of its warning.
FORMATS = {
    "champsim": (champsim, 1, None),
    "cloudsuite": (cloudsuite, 1, None),
    "ramulator-cpu": (lambda at: b"9 %d\n" % at, 10, "misses overlap as they do in Ramulator"),
    "ramulator-memory": (lambda at: b"0x%x R\n" % at, 1, "no instructions"),
    "ramulator-load-store": (lambda at: b"LD %d\n" % at, 1, "no instructions"),
}


def contents(name):
    return b"".join(map(FORMATS[name][0], ADDRESSES))


def run(path, **options):
    return api.run(path, schemes="none", **options)


def test_every_importer_has_a_sample():
    assert {it.importer for it in foreign.FORMATS} - {None} == set(FORMATS)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_runs_alike_however_it_is_saved(tmp_path, name):
    _, instructions, warning = FORMATS[name]
    plain = contents(name)
    forms = {
        "a.trace": plain,
        "403.gcc.gz": gzip.compress(plain),
        "b.trace.xz": lzma.compress(plain, preset=0),
        "c.bz2": bz2.compress(plain),
    }
    if name.startswith("ramulator"):
        noted = "# Made by a test\n" * 400 + plain.decode().replace("\n", " # a miss\n", 1)
        forms["D.TXT"] = noted.rstrip().replace("\n", "\r\n").encode("utf-8-sig")
    results = []
    for file, saved in forms.items():
        (tmp_path / file).write_bytes(saved)
        results.append(run(tmp_path / file))
    stats = results[0].stats("none")
    assert (stats["instructions"], stats["llc.misses"]) == (LINKS * instructions, LINKS)
    assert stats["dram.read_bytes"] == 64 * LINKS
    for result in results:
        assert result.stats("none") == stats
        assert [warning in text for text in result.document["warnings"]] == [True] * bool(warning)


def test_a_chain_of_champsim_loads_waits_for_each_link(tmp_path):
    cycles = {}
    for base in 3, 4:
        (tmp_path / "t").write_bytes(b"".join(champsim(address, base) for address in ADDRESSES))
        cycles[base] = run(tmp_path / "t").stats("none")["cycles"]
    lookups, latency, closed_row = 5 + 10 + 20, 80, (11 + 11 + 2) * 5
    assert cycles[3] >= (lookups + latency + closed_row) * LINKS
    assert cycles[4] < cycles[3] / 2


def test_a_slice_is_kept_with_its_warning_and_what_follows_is_not_read(tmp_path):
    source, kept = tmp_path / "t.gz", tmp_path / "kept"
    source.write_bytes(gzip.compress(contents("ramulator-cpu") + b"prose\n"))
    sealsim("trace", source, "-o", kept, "--max-instructions", 1005)
    result = run(kept)
    assert (result.stats("none")["instructions"], result.stats("none")["llc.misses"]) == (1005, 100)
    (warning,) = result.document["warnings"]
    assert "Ramulator" in warning
    sealsim("run", source, status=2).refused(f"t.gz: line {LINKS + 1}: expected")


@pytest.mark.parametrize(
    ("file", "saved", "message"),
    [
        ("t", b"3 64\n3 6x4\n", "line 2: expected a count"),
        ("t", champsim(64) * 3 + champsim(64)[:20], "record 4, at byte 192: .* cut short"),
        ("t.champsimtrace", champsim(64) + bytes(64), "record 2, at byte 64: this is no instr"),
        ("t.xz", lzma.compress(contents("champsim"))[:200], "t.xz is damaged or cut short"),
        ("t.gz", gzip.compress(contents("champsim") * 9)[:-5], "record 4501, .* cut short"),
    ],
    ids=range(5),
)
def test_damage_gets_one_message_with_its_place(tmp_path, file, saved, message):
    (tmp_path / file).write_bytes(saved)
    with pytest.raises(InputError, match=message):
        run(tmp_path / file)


def test_a_cpu_trace_is_no_program_and_no_machine(tmp_path):
    path = tmp_path / "t.trace"
    path.write_bytes(contents("ramulator-cpu"))
    with pytest.raises(InputError, match="needs a machine such as -m cpu-dram"):
        api.run(path, machine="v100")
    with pytest.raises(InputError, match="takes no program arguments"):
        run(path, args=["1"])
    with pytest.raises(InputError, match="is a trace, and not a machine"):
        api.run("nw", machine=path)
