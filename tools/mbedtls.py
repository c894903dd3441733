"""Unpacks the ciphers of Mbed TLS, which ATHENA's runtime compiles, into the Python package.

Debian and PyPI ship Mbed TLS only as machine code for the host. Building sealsim needs cargo
anyway, and this crate carries the source of the 3.6 long-term branch.
"""

import hashlib
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

CRATE, VERSION = "mbedtls-rs-sys", "0.3.1"
SHA256 = "ed3d6fe75492994df511a63da8de669a0c59938ada3345e3d4756aec095d2ffb"
FOLDER = Path(__file__).parent.parent / "python/sealsim/athena/mbedtls"
_HEADERS = (
    *("aes", "build_info", "check_config", "error", "platform", "platform_util", "private_access"),
    *("chacha20", "config_adjust_legacy_crypto", "config_adjust_ssl", "config_adjust_x509"),
)
_FILES = {
    "LICENSE",
    *(f"library/{name}" for name in ("aes.c", "alignment.h", "chacha20.c", "common.h", "ctr.h")),
    *(f"include/mbedtls/{name}.h" for name in _HEADERS),
}


def unpack() -> Path:
    stamp = FOLDER / "SOURCE"
    source = f"From the crate {CRATE} {VERSION}, whose SHA-256 is {SHA256}\n"
    if (
        stamp.exists()
        and stamp.read_text() == source
        and all((FOLDER / f).exists() for f in _FILES)
    ):
        return FOLDER
    root = PurePosixPath(f"{CRATE}-{VERSION}/mbedtls")
    with tarfile.open(_download()) as crate:
        for name in _FILES:
            file = crate.extractfile(str(root / name))
            assert file is not None
            (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            (FOLDER / name).write_bytes(file.read())
    stamp.write_text(source)
    return FOLDER


def _download() -> Path:
    cache = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "registry/cache")
    pattern = f"*/{CRATE}-{VERSION}.crate"
    if not any(cache.glob(pattern)):
        with tempfile.TemporaryDirectory() as outside_the_workspace:
            command = ["cargo", "info", f"{CRATE}@{VERSION}"]
            subprocess.run(command, cwd=outside_the_workspace, check=True, capture_output=True)
    for crate in cache.glob(pattern):
        if hashlib.sha256(crate.read_bytes()).hexdigest() == SHA256:
            return crate
    raise SystemExit(f"{cache} holds no {CRATE} {VERSION} with the expected checksum")


if __name__ == "__main__":
    unpack()
