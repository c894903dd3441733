"""Runs NVIDIA's nvcc, set to emit PTX and to link to sealsim's CUDA runtime."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sealsim import processes
from sealsim._core import InputError
from sealsim.cuda import targets
from sealsim.cuda.staging import Staging, is_plain, staging
from sealsim.cuda.toolkit import toolkit_folder

#: An option with its value, an option with none, or a word by itself with no option.
_Argument = tuple[str, str | None]

#: The options whose values matter here, each with its long name.
_OPTIONS = {
    "-arch": "--gpu-architecture",
    "-code": "--gpu-code",
    "-gencode": "--generate-code",
    "-cudart": "--cudart",
    "-o": "--output-file",
    "-odir": "--output-directory",
    "-MF": "--dependency-output",
    "-MT": "--dependency-target-name",
    "-optf": "--options-file",
    "-ccbin": "--compiler-bindir",
    "-keep-dir": "--keep-dir",
    "-include": "--pre-include",
    "-isystem": "--system-include",
    "-I": "--include-path",
    "-L": "--library-path",
    "-D": "--define-macro",
    "-Xcompiler": "--compiler-options",
    "-Xlinker": "--linker-options",
    "-Xptxas": "--ptxas-options",
    "-Xnvlink": "--nvlink-options",
}
_SHORT = {name: short for short, long in _OPTIONS.items() for name in (short, long)}
_PATH_LISTS = {"-I", "-L", "-isystem", "-include"}
_PATHS = {"-odir", "-ccbin", "-keep-dir"}
_SOURCES = {".c", ".cc", ".cpp", ".cxx", ".cu"}
_RULES_ONLY = {"-M", "-MM"}
_RULES_TOO = {"-MD", "-MMD"}
_NEEDS_LINKING = re.compile(rb"requires separate compilation|Unresolved extern function .\w*cuda")
_NEEDS_REFERENCES = re.compile(
    rb"\b(texture|surface)\W{1,4}(is not a template|does not name a type|has not been declared)"
)
#: As `-dryrun` prints it. Old `configure` scripts take the libraries from after the output's name.
_LINK_LINE = re.compile(rb'(?m)^(#\$ .*)( -Wl,--start-group .*)( -o "[^"]*") *$')
_DROPPED = {
    *("-arch", "-code", "-gencode", "-cudart", "-dlto", "--dlink-time-opt"),
    # Makefiles often name libraries that their programs never call. The toolkit has the others.
    *("-lcudnn", "-lnccl"),
}


def call(arguments: Sequence[str]) -> int:
    """Runs it as `sealsim cc`, and gives its exit status."""
    done = _run(arguments)
    for stream, text in ((sys.stdout, done.stdout), (sys.stderr, done.stderr)):
        stream.write(text.decode(errors="replace"))
    return 128 - done.returncode if done.returncode < 0 else done.returncode


def compile_program(source: Path, program: Path, flags: Sequence[str] = ()) -> None:
    name = f"./{source}" if str(source).startswith("-") else str(source)
    words = ["-O2", *flags, name, "-o", str(program)]
    done = _run(["--no-device-link", *words])
    # Kernels that launch kernels must be linked, which makes other programs' code slower.
    if done.returncode and _NEEDS_LINKING.search(done.stderr + done.stdout):
        done = _run(["-rdc=true", *words])
    processes.check_built(done, source, (done.stderr + done.stdout).decode(errors="replace"))


def _run(words: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    arguments = list(_parse(words))
    given = dict(arguments)
    if not shutil.which("g++") and "-ccbin" not in given:
        raise InputError("nvcc needs g++, which is not on PATH; on Debian: apt-get install g++")
    with staging() as stage:
        environment = os.environ | {"TMPDIR": str(stage.folder)}
        pipe = subprocess.PIPE
        command = _command(arguments, stage)
        done = processes.run(command, env=environment, stdout=pipe, stderr=pipe)
        # Newer programs may use these two names for their own things, so they come only on demand.
        if done.returncode and _NEEDS_REFERENCES.search(done.stderr):
            command.append("-DSEALSIM_REFERENCES")
            done = processes.run(command, env=environment, stdout=pipe, stderr=pipe)
        stage.deliver()
        if (rules := _dependency_file(given)) and rules.is_file():
            rules.write_bytes(stage.restore(rules.read_bytes(), is_makefile=True))
        done.stdout = stage.restore(done.stdout, is_makefile=not _RULES_ONLY.isdisjoint(given))
        done.stderr = _LINK_LINE.sub(rb"\1\3\2", stage.restore(done.stderr))
    return done


def _dependency_file(given: Mapping[str, str | None]) -> Path | None:
    """Where the rules for Make go, if the command line decides that."""
    name, output = given.get("-MF"), given.get("-o")
    if name or not output:
        return Path(name) if name else None
    if not _RULES_ONLY.isdisjoint(given):
        return Path(output)
    return None if _RULES_TOO.isdisjoint(given) else Path(output).with_suffix(".d")


def _parse(words: Sequence[str], may_nest: bool = True) -> Iterator[_Argument]:
    rest = iter(words)
    for word in rest:
        name, equals, joined = word.partition("=")
        value: str | None
        if name in _SHORT:
            option, value = _SHORT[name], joined if equals else next(rest, None)
            if value is None:
                raise InputError(f"nvcc's option {name} needs a value")
        elif word.startswith(("-I", "-L", "-D")):
            option, value = word[:2], word[2:]
        else:
            option, value = (word, None) if word.startswith("-") else ("", word)
        if option == "-optf" and value and may_nest:
            for file in _names(value):
                yield from _parse(_read_options(Path(file)), may_nest=False)
        else:
            yield option, value


def _read_options(file: Path) -> list[str]:
    try:
        return shlex.split(os.fsdecode(file.read_bytes()))
    except ValueError as error:
        raise InputError(f"{file}: {error}") from error


def _command(arguments: Sequence[_Argument], stage: Staging) -> list[str]:
    given = dict(arguments)
    home = Path(stage.existing(toolkit_folder()))
    # These come first, so that no older CUDA that a Makefile names is used in their place.
    own = [f"-I{home}/include", f"-L{home}/lib64"]
    # PyTorch needs an older runtime wheel than the compiler's, whose headers do as well.
    own.append("-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK")
    # Old programs' random number generators overflow, which today's gcc takes to be impossible.
    own.append("-Xcompiler=-fwrapv")
    lines = [] if {"-G", "--device-debug"} & set(given) else ["-lineinfo"]
    kept = [word for argument in arguments for word in _rewrite(*argument, stage)]
    kept += [f"-Xcompiler=-iquote{folder}" for folder in stage.header_folders]
    if stage.stems and "-o" not in given:
        kept += ["-odir", str(stage.output_folder(Path(given.get("-odir") or ""), stage.stems))]
    link = ["-cudart=shared", "-Xlinker=--enable-new-dtags", f"-Xlinker=@{home}/libexec/rpath"]
    return [str(home / "libexec/nvcc"), *targets.options(arguments), *own, *lines, *kept, *link]


def _rewrite(option: str, value: str | None, stage: Staging) -> list[str]:
    """One argument's words, with stand-ins for the names that need them."""
    if option in _DROPPED:
        return []
    if value is None:
        return [_escape(option)]
    if not option:
        if Path(value).suffix in _SOURCES:
            return [stage.source(value)]
        # It may be the value of an option, such as a list of numbers.
        return [
            value
            if re.fullmatch(r"[\w,-]+", value) and not Path(value).exists()
            else stage.existing(value)
        ]
    if option in _PATH_LISTS:
        return [word for name in _names(value) for word in (option, stage.existing(name))]
    if option in _PATHS:
        return [option, stage.existing(value)]
    if option in ("-o", "-MF"):
        return [option, value if is_plain(value) else stage.output(value)]
    # Another tool's options are a piece of shell command, as with NVIDIA's own nvcc.
    return [option, value if option.startswith("-X") else _escape(value)]


def _names(value: str) -> list[str]:
    """To nvcc a comma parts names, unless it plainly lies within one."""
    return [value] if os.path.lexists(value) else [name for name in value.split(",") if name]


def _escape(text: str) -> str:
    """nvcc takes one backslash away, and the shell the other."""
    return re.sub(r"\\*([$`])", r"\\\\\1", text)
