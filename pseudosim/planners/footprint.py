"""The files that make a planner what it is, so that a change to any of them makes its results stale."""

import ast
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pseudosim.planners.base import Planner

_PROJECT = Path(__file__).resolve().parents[1]
_SYSTEM = (
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    *map(Path, ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")),
    _PROJECT,
)
_CACHES = (".pyc", ".nbi", ".nbc")
_WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".npy", ".npz", ".bin", ".h5", ".engine", ".pkl", ".yaml")
_SAVING = re.compile(r"\b(save|dump|write)\w*$")
_WRITING = re.compile(r"[wax][bt+]*")  # a file's mode
_listeners: list["Reads"] = []


class Reads(set[str]):
    """Files that were read while a planner loaded. They catch weights that its author did not declare."""

    def attach(self, planner: Planner, named: Iterable[str]) -> None:
        """Also takes the weights that parameters and attributes name, which may be read later or by native code."""
        values = (*named, *vars(type(planner)).values(), *vars(planner).values())
        mentioned = [value for value in values if isinstance(value, str | Path) and str(value).endswith(_WEIGHTS)]
        files = {Path(name).resolve() for name in (*self, *mentioned) if os.path.isfile(name)}  # noqa: PTH113
        vars(planner)["_files_read"] = {
            file for file in files if _is_users(file) and file.suffix not in (*_CACHES, ".py")
        }


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event == "open"
            and _listeners
            and not isinstance(arguments[0], int)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            _listeners[-1].add(os.fsdecode(arguments[0]))

    sys.addaudithook(hook)


@contextmanager
def noting_reads() -> Iterator[Reads]:
    _listen()
    _listeners.append(Reads())
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()


def _is_users(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(file.parts) or file.parent.suffix in (
        ".dist-info",
        ".egg-info",
    )
    return not installed and not any(file.is_relative_to(root) for root in _SYSTEM)


def planner_files(planner: Planner) -> list[Path]:
    """Its source, the user's own modules that this imports, and its weights."""
    module = sys.modules[type(getattr(planner, "wrapped", planner)).__module__]  # an adapter stands for what it wraps
    source, package = Path(module.__file__ or "").resolve(), module.__name__.partition(".")[0]
    sources = {source}
    pending = [] if package == "pseudosim" else [(source, module.__package__ or "")]
    while pending:
        for name, file in _imports(*pending.pop()):
            if file not in sources and (_is_users(file) or name.partition(".")[0] == package):
                sources.add(file)
                pending.append((file, name if file.stem == "__init__" else name.rpartition(".")[0]))
    declared = [Path(path).resolve() for path in planner.weights]
    weights = {
        file for path in declared for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir()
    }
    weights |= {file for source in sources if _is_users(source) for file in _weights_named_in(source)}
    return sorted(sources | weights | vars(planner).get("_files_read", set()), key=lambda file: (file.name, file))


def _weights_named_in(source: Path) -> Iterator[Path]:
    """Checkpoints that the code names other than to save them. It may load them only once it is asked to plan."""
    nodes = list(ast.walk(ast.parse(source.read_bytes())))
    calls = [node for node in nodes if isinstance(node, ast.Call) and _saves(node)]
    saved = {part for call in calls for part in ast.walk(call)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(_WEIGHTS):
            places = (Path(node.value), source.parent / node.value) if node not in saved else ()
            yield from (place.resolve() for place in places if os.path.isfile(place))  # noqa: PTH113


def _saves(call: ast.Call) -> bool:
    if not (name := ast.unparse(call.func)).endswith("open"):
        return bool(_SAVING.search(name))
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    return any(isinstance(mode, ast.Constant) and _WRITING.fullmatch(str(mode.value)) for mode in arguments)


def _imports(source: Path, package: str) -> Iterator[tuple[str, Path]]:
    """Every module that a file names in an import, even inside a function. Nothing is run."""
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _locate(alias.name)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield from _locate(f"{parent}.{alias.name}")


def _locate(name: str) -> Iterator[tuple[str, Path]]:
    """The source of a module and of the packages above it."""
    parts, folders = name.split("."), None
    for depth, part in enumerate(parts, 1):
        name = ".".join(parts[:depth])
        spec = getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(part, folders)
        if spec and spec.origin and spec.origin.endswith(".py"):
            yield name, Path(spec.origin).resolve()
        if not (spec and spec.submodule_search_locations):
            return
        folders = list(spec.submodule_search_locations)
