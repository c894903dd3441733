"""Keys and their values, as a figure prints them."""

import functools
import json
import re

from sealsim import _core
from sealsim.storage import PRESETS

#: The words of keys that a paper spells otherwise. An empty one is left out.
_WORDS = {
    **{word: word.upper() for word in ("aes", "api", "cc", "cpu", "cxl", "dram", "gpu", "ipc")},
    **{word: word.upper() for word in ("iommu", "iv", "l1", "l2", "llc", "mac", "nvm", "otp")},
    **{word: word.upper() for word in ("pcb", "pssm", "pub", "shm", "sm", "tlb", "uvm", "wpq")},
    **{word: word.upper() for word in ("daes", "ghash", "mst", "smr", "vm", "xor")},
    **{word: word[:-1].upper() + "s" for word in ("gpcs", "gpus", "mshrs")},
    "laegis": "LÆGIS",
    "mot": "MoT",
    "pcie": "PCIe",
    "input": "",
    "security": "",
}
_KEYS = {"sm.count": "SMs", "scale": "Scale of the machine"}


def key_name(key: str) -> str:
    """`security.mac_cache` is `MAC cache`."""
    words = [_WORDS.get(word, word) for word in re.split("[._]", key)]
    if key.startswith("dram.t_"):
        return f"DRAM t{key.removeprefix('dram.t_').upper()} (DRAM cycles)"
    name = _KEYS.get(key) or capitalised(" ".join(filter(None, words)) or key)
    return name + " (cycles)" * (key in _keys_in_cycles() and "cycles" not in words)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def spaced(value: str) -> str:
    """`8KiB` is `8 KiB`."""
    return re.sub(r"^([\d.]+)([KMGT]?i?B(/s)?|[kMG]?Hz|[pnum]?s|[fpn]J)$", r"\1 \2", value)


@functools.cache
def _keys_in_cycles() -> set[str]:
    """Every other value carries its own unit."""
    items = (item for kind in json.loads(_core.catalog(PRESETS)).values() for item in kind)
    return {
        key["name"] for it in items for key in it["keys"] if key["expects"].startswith("cycles")
    }
