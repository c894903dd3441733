"""Imports run one way, as docs/architecture.md says."""

import ast
import re
import subprocess
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from conftest import ROOT
from sealsim.storage import PACKAGE

ROWS = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
LEVELS = {name: level for level, row in enumerate(ROWS) for name in re.findall("`(.*?)`", row)}
ATHENA = ROOT.resolve() / "athena"
CORE = "sealsim._core"


def test_no_crate_depends_on_one_above_it():
    for manifest in ROOT.glob("crates/*/Cargo.toml"):
        own = LEVELS[f"crates/{manifest.parent.name}"]
        for name in tomllib.loads(manifest.read_text()).get("dependencies", {}):
            assert LEVELS.get(f"crates/{name}", own) >= own, f"{manifest} depends on {name}"


def python_imports():
    """For each module, those of ours that it imports, even within a function."""
    names = {
        path: ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): path for path, name in names.items()}
    graph = {module: set() for module in modules}
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = names[path].rpartition(".")[0]
                base = resolve_name("." * node.level + (node.module or ""), package)
                for name in (f"{base}.{alias.name}" for alias in node.names):
                    graph[module].add(name if name in modules or name == CORE else base)
    return {module: others & modules.keys() for module, others in graph.items()}


def athena_includes():
    """For each file of the firmware, those of ours that it includes."""
    folders = [ATHENA / name for name in ("include", "runtime", "boards")]
    files = [path for top in folders for path in top.rglob("*.[chS]")]
    graph = {}
    for path in files:
        names = re.findall(r'#\s*include ["<](.*)[">]', path.read_text())
        places = [path.parent, *folders, *ATHENA.glob("boards/*")]
        found = (next(filter(Path.exists, (it / name for it in places)), None) for name in names)
        graph[path] = {other.resolve() for other in found if other}
    return graph


def assert_no_circle(graph, group=lambda node: node):
    sorter = TopologicalSorter()
    for node, others in graph.items():
        sorter.add(group(node), *({*map(group, others)} - {group(node)}))
    sorter.prepare()


def test_no_module_imports_one_above_it():
    def level(module):
        return -1 if module in ("sealsim", "sealsim.__main__") else LEVELS[module.split(".")[1]]

    for module, others in python_imports().items():
        for other in others:
            assert level(other) >= level(module), f"{module} imports {other}"


def test_python_has_no_circle_of_modules_or_of_packages():
    graph = python_imports()
    assert "sealsim.reports.page" in graph["sealsim.api"]
    for depth in 2, 3, 4:
        assert_no_circle(graph, lambda module, depth=depth: tuple(module.split(".")[:depth]))


def test_athenas_runtime_knows_a_board_only_through_its_public_header():
    graph = athena_includes()
    assert ATHENA / "runtime/core/smr.h" in graph[ATHENA / "boards/mps2-an500/audit.c"]
    assert_no_circle(graph)
    assert_no_circle(graph, lambda path: path.relative_to(ATHENA).parts[0])
    assert_no_circle(graph, lambda path: path.parent)

    def words(pattern, top):
        texts = (path.read_text() for path in graph if path.is_relative_to(ATHENA / top))
        return {word for text in texts for word in re.findall(pattern, text, re.MULTILINE)}

    defined = words(r"^(?!static)\w[^=;(]*?(\w+)\([^;]*?\{", "boards")
    called = words(r"(\w+)\(", "runtime")
    assert "athena_board_halt" in defined & called
    assert defined & called <= words(r"(\w+)\(", "include")


def test_a_users_crate_can_reuse_the_libraries_of_the_extension():
    def libraries(package):
        options = ["--locked", "--edges=normal,build", "--prefix=none", "--format={p} {f}"]
        tree = subprocess.check_output(["cargo", "tree", "-p", package, *options], cwd=ROOT)
        return {line.removesuffix(" (*)") for line in tree.decode().splitlines()[1:]}

    assert libraries("sealsim-runner") - libraries("sealsim-bindings") == set()
