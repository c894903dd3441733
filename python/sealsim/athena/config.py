"""ATHENA's modes and keys, and the flags that they become."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from sealsim._core import InputError
from sealsim.names import suggest


class Mode(StrEnum):
    off = "off"
    baseline = "baseline"
    basic = "basic"
    mot = "mot"
    mst = "mst"

    @property
    def has_smr(self) -> bool:
        return self not in (Mode.off, Mode.baseline)


#: The keys that take a word, with the words for 0 and 1.
_WORDS = {"mot.hoist": ("false", "true"), "smr.cipher": ("chacha20", "aes")}
#: Each key's field, and its least and greatest value.
KEYS = {
    "smr.size": ("smr_size", 16, 2 << 20),
    "smr.block_size": ("block_size", 16, 4096),
    "smr.ways": ("ways", 0, 32768),
    "smr.cipher": ("uses_aes", 0, 1),
    "mot.entries": ("memo_entries", 1, 1024),
    "mot.hoist": ("hoist", 0, 1),
    "mst.regions": ("mst_regions", 1, 6),
    "daes.sets": ("daes_sets", 1, 64),
}
_UNITS = {"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20}
_MOST_BLOCKS = 32768


@dataclass(frozen=True)
class Config:
    """The defaults are those of the paper's table 6.2, but for the cipher and hoisting."""

    mode: Mode = Mode.mot
    daes: bool = False
    smr_size: int = 128 << 10
    block_size: int = 256
    #: 0 is fully associative.
    ways: int = 0
    uses_aes: int = 0
    memo_entries: int = 20
    hoist: int = 1
    mst_regions: int = 4
    daes_sets: int = 4

    @property
    def cipher(self) -> str:
        """The baseline and DAES have only AES."""
        return "chacha20" if self.mode.has_smr and not (self.daes or self.uses_aes) else "aes"

    def keys(self) -> dict[str, int | bool | str]:
        values = {key: getattr(self, name) for key, (name, _, _) in KEYS.items()}
        return values | {"mot.hoist": bool(self.hoist), "smr.cipher": self.cipher}

    def defines(self) -> list[str]:
        """For the runtime. What the mode ignores is left out, so that builds are shared."""
        values: dict[str, object] = {"MODE": self.mode}
        if self.mode.has_smr:
            values |= {"SMR_SIZE": self.smr_size, "BLOCK_SIZE": self.block_size, "WAYS": self.ways}
            values["CIPHER"] = self.cipher
        if self.mode is Mode.mot:
            values["MEMO_ENTRIES"] = self.memo_entries
        if self.mode is Mode.mst:
            values["MST_REGIONS"] = self.mst_regions
        if self.daes:
            values |= {"DAES": 1, "DAES_SETS": self.daes_sets}
        return [f"-DATHENA_{name}={value}" for name, value in values.items()]

    def plugin_arguments(self) -> list[str]:
        """Configurations that agree on these can share their compiled code."""
        values: dict[str, object] = {"mode": Mode.basic}
        if self.mode in (Mode.mot, Mode.mst):
            values = {"mode": self.mode, "block-size": self.block_size}
        if self.mode is Mode.mot:
            values |= {"memo-entries": self.memo_entries, "hoist": self.hoist}
        return [f"-fplugin-arg-athena-{name}={value}" for name, value in values.items()]


def configure(name: str, daes: bool = False, settings: Mapping[str, object] = {}) -> Config:
    """DAES applies only to the modes with a mapping region."""
    if name not in list(Mode):
        raise InputError(f"--mode {name}: expected one of {', '.join(Mode)}")
    mode = Mode(name)
    values = {_field(key): _value(key, str(text).strip()) for key, text in settings.items()}
    config = replace(Config(mode, daes and mode.has_smr), **values)  # type: ignore[arg-type]
    size, block = config.smr_size, config.block_size
    if block & (block - 1):
        raise InputError(f"smr.block_size={block}: expected a power of two")
    if size % block or size // block > _MOST_BLOCKS:
        raise InputError(f"smr.size={size}: expected 1 to {_MOST_BLOCKS} whole blocks of {block} B")
    ways = config.ways or size // block
    if size // block % ways:
        raise InputError(f"smr.ways={ways}: expected a divisor of the {size // block} blocks")
    if mode is Mode.mot and config.memo_entries >= ways:
        if "mot.entries" in settings or ways == 1:
            raise InputError(
                f"mot needs more ways than memo entries, as each entry locks a block; there are "
                f"{ways} ways (smr.ways, smr.size) and {config.memo_entries} entries (mot.entries)"
            )
        return replace(config, memo_entries=ways - 1)
    return config


def idle_settings(configs: Sequence[Config]) -> list[str]:
    """A sentence for each key that was changed, and that none of the builds depends on."""

    def flags(config: Config) -> list[str]:
        return config.defines() + config.plugin_arguments()

    found = []
    for key, (name, _, _) in KEYS.items():
        usual = {name: getattr(Config, name)}
        changed = [config for config in configs if replace(config, **usual) != config]
        if changed and all(flags(replace(each, **usual)) == flags(each) for each in changed):
            found.append(f"{key} changes nothing here; choose the --mode or --daes that uses it")
    return found


def _field(key: str) -> str:
    if key not in KEYS:
        raise InputError(f"unknown key '{key}'; {suggest(key, KEYS)}")
    return KEYS[key][0]


def _value(key: str, text: str) -> int:
    if words := _WORDS.get(key):
        if text.lower() not in words:
            raise InputError(f"{key}={text}: expected {words[1]} or {words[0]}")
        return words.index(text.lower())
    _, least, most = KEYS[key]
    units = _UNITS if key.endswith("size") else {"": 1}
    match = re.fullmatch(r"([0-9]{1,12}) *(\w*)", text)
    if match and match[2] in units and least <= int(match[1]) * units[match[2]] <= most:
        return int(match[1]) * units[match[2]]
    kind = "a size in B, KiB or MiB, of bytes" if key.endswith("size") else "a whole number"
    raise InputError(f"{key}={text}: expected {kind} from {least} to {most}")
