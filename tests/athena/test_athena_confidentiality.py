"""What a passive attacker sees in dumps of the off-chip RAM."""

import subprocess
from pathlib import Path

import athena_campaign as campaign
import athena_interrupts as interrupts
import pytest
from sealsim.athena import emulator, experiment, toolchain
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.experiment import Firmware

SECRETS = Firmware(str(Path(__file__).parent / "programs/secrets.c"))
SIZE, ROUNDS, OFF_CHIP = 2048, range(1, 5), 0x6000_0000
INITIALISED = b"a secret that the image puts in initialised data"
PROTECTED = [configure(mode, *campaign.REGIONS[0]) for mode in Mode if mode is not Mode.off]
PROTECTED += [Config(Mode.mot, daes=True), configure(Mode.mot, *interrupts.REGIONS[1])]


def secret(number):
    state = number
    return bytes((state := (state * 1103515245 + 12345) % 2**32) >> 24 for _ in range(SIZE))


def runs(data, step=1):
    return [data[at : at + 16] for at in range(0, len(data) - 15, step)]


def build(config, folder):
    code = experiment.compile_object(SECRETS, config, folder / "secrets.o")
    return experiment.link(code, config, folder / "secrets.elf", "secrets")


def boot(program):
    """Gives the secret's offset, and dumps: before and after each round's flush, and at the end."""
    ram, dumps = program.with_name("ram"), []
    ram.unlink(missing_ok=True)

    def dump():
        with ram.open("rb") as file:
            dumps.append(file.read(16 << 10))

    command = emulator.qemu_command(program, ["secrets"], str(ram))
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as qemu:
        for line in qemu.stdout:
            offset = int(line, 16) - OFF_CHIP
            dump()
            qemu.stdin.write(b"\n")
    assert qemu.returncode == 0
    dump()
    assert len(dumps) == 2 * len(ROUNDS) + 1
    return offset, dumps


def exposed(dump):
    on_heap = [bytes(255 - byte for byte in secret(number)) for number in ROUNDS]
    data = [INITIALISED, *map(secret, ROUNDS), *on_heap]
    return set(runs(dump)) & {run for each in data for run in runs(each)}


def pads(offset, dumps):
    for number, dump in zip(ROUNDS, dumps[1::2], strict=True):
        pad = bytes(a ^ b for a, b in zip(secret(number), dump[offset:], strict=False))
        yield from runs(pad, 16)


def test_the_plain_build_exposes_its_data(tmp_path):
    offset, dumps = boot(build(Config(Mode.off), tmp_path))
    assert all(len(exposed(dump)) == 2 * (SIZE - 15) + len(INITIALISED) - 15 for dump in dumps)
    assert set(pads(offset, dumps)) == {bytes(16)}


@pytest.mark.parametrize(
    "config", PROTECTED, ids=lambda c: f"{c.mode}-{c.block_size}" + "+daes" * c.daes
)
def test_no_plaintext_and_no_pad_twice(config, tmp_path):
    program = build(config, tmp_path)
    boots = [boot(program), boot(program)]
    assert not any(exposed(dump) for dump in boots[0][1])
    used = [pad for each in boots for pad in pads(*each)]
    assert len(set(used)) == len(used) == 2 * len(ROUNDS) * SIZE // 16


def test_the_cipher_is_aes(tmp_path):
    """FIPS 197, appendix C.1."""
    source = tmp_path / "aes.c"
    source.write_text(
        """#include <athena.h>
        #include <stdio.h>
        int main(void) {
          _Alignas(4) uint8_t key[16], block[16];
          for (int i = 0; i < 16; i++) key[i] = i, block[i] = 17 * i;
          athena_aes_set_key(key);
          athena_aes_encrypt((uint32_t *)block, (uint32_t *)block);
          for (int i = 0; i < 16; i++) printf("%02x", block[i]);
        }"""
    )
    outcome = experiment.measure(Firmware(str(source)), Config(Mode.off))
    assert outcome.output == "69c4e0d86a7b0430d8cdb78070b4c55a"


def test_the_default_cipher_is_chacha20(tmp_path):
    """RFC 8439, section 2.3.2."""
    source = tmp_path / "chacha20.c"
    source.write_text(
        """#include <stdint.h>
        #include <stdio.h>
        #include "mbedtls/keystream.h"
        int main(void) {
          uint8_t key[32];
          uint32_t input[] = {1, 0x09000000, 0x4a000000, 0}, block[16];
          for (int i = 0; i < 32; i++) key[i] = i;
          athena_chacha20_set_key(key);
          athena_chacha20_block(input, block);
          printf("%08lx %08lx", block[0], block[15]);
        }"""
    )
    firmware = Firmware(str(source), flags=[f"-I{toolchain.RUNTIME}"])
    assert experiment.measure(firmware, Config(Mode.off)).output == "e4e7f110 4e3c50a2"
    assert Config().cipher == "chacha20"


def test_a_daes_pad_is_the_middle_of_a_product(tmp_path):
    source = tmp_path / "daes.c"
    source.write_text(
        """#include <athena.h>
        #include <stdio.h>
        #include "core/cipher.h"
        static void show(uint32_t *w) { printf("%08lx%08lx%08lx%08lx\\n", w[3], w[2], w[1], w[0]); }
        int main(void) {
          uint32_t pads[64] = {0}, factor[4];
          cipher_block(pads, 0x60000100, 7);
          athena_aes_encrypt((uint32_t[]){0x60000100, 0, 0, 1}, factor), show(factor);
          for (int i = 0; i < 64; i += 4) {
            athena_aes_encrypt((uint32_t[]){i, 7, 0, 2}, factor), show(factor), show(pads + i);
          }
        }"""
    )
    firmware = Firmware(str(source), flags=[f"-I{toolchain.RUNTIME}"])
    output = experiment.measure(firmware, Config(Mode.mot, daes=True)).output
    of_address, *rest = (int(line, 16) for line in output.split())
    assert len(rest) == 32
    assert [(of_address * factor >> 64) % 2**128 for factor in rest[::2]] == rest[1::2]
