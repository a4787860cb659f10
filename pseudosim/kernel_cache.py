"""Keeps compiled kernels on disk, in place of numba's own cache.

That one checks only a function's own file before it reuses machine code, though the code holds its callees too. It also
ignores a read-only install's kernels, and lets every process of a pool compile the same ones.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

from pseudosim.files import write_whole

_PROJECT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (pseudosim[\w.]*) import (.*)", re.MULTILINE)
_LINE_EVERY_S = 5.0


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _source_hash(source: Path) -> str:
    """Of a module and, transitively, of the project's modules that it imports from."""
    text, imported = source.read_text("utf-8"), []
    for package, names in _IMPORT.findall(text):
        path = _PROJECT.joinpath(*package.split("."))
        imported += [module.with_suffix(".py") for module in (path, *(path / n.strip() for n in names.split(",")))]
    return _short_hash(text, [_source_hash(module) for module in imported if module.is_file()])


@cache
def _folders() -> tuple[Path, ...]:
    """All are read, and the first that allows it is written."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return (Path(chosen, "pseudosim", _short_hash(_PROJECT)).absolute(),)
    personal = platformdirs.user_cache_path("pseudosim") / "kernels" / _short_hash(_PROJECT)
    return _PROJECT / "pseudosim" / "__pycache__" / "kernels", personal


@cache
def _writable_folder() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


class _Progress:
    """A line now and then, through `logging`, which prints it on standard error unless told otherwise."""

    def __init__(self) -> None:
        self._count, self._last_line = 0, 0.0

    def starting(self, module: str) -> None:
        self._count += 1
        if self._count > 1 and time.monotonic() - self._last_line < _LINE_EVERY_S:
            return
        self._last_line, kept = time.monotonic(), ""
        if self._count == 1:
            folder = _writable_folder()
            kept = f" (once; kept in {folder})" if folder else " (set NUMBA_CACHE_DIR to a writable folder to keep it)"
        logging.getLogger(__name__).warning("Compiling kernel %d, of %s%s", self._count, module, kept)


_progress = _Progress()


class KernelCache(NullCache):
    """One file for each signature, named by everything that its machine code depends on."""

    def __init__(self, function: Callable[..., Any], codegen: Any) -> None:
        self._function, self._codegen = function, codegen
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._stem = f"{self._name}-{_source_hash(Path(function.__code__.co_filename))}"  # now, as it was imported

    @classmethod
    def install(cls, dispatcher: Any) -> None:
        kept = dispatcher._cache = cls(dispatcher.py_func, dispatcher.targetctx.codegen)
        compile_or_load = dispatcher.compile

        def in_turn(signature: Any) -> Any:
            with global_compiler_lock, kept._turn(signature):  # in this order, or two threads could deadlock
                return compile_or_load(signature)

        dispatcher.compile = in_turn

    def _file_name(self, signature: Any) -> str:
        machine = numba.__version__, sys.implementation.cache_tag, self._codegen().magic_tuple()
        return f"{self._stem}-{_short_hash(signature, machine)}.nbc"

    def _turn(self, signature: Any) -> AbstractContextManager[Any]:
        """While one process compiles, the others wait for its result."""
        name = self._file_name(signature)
        if any(os.access(folder / name, os.R_OK) for folder in _folders()) or not (folder := _writable_folder()):
            return nullcontext()
        from filelock import FileLock

        return FileLock(folder / f"{name}.lock")

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in _folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # missing, or cut short by a power failure
                stored = pickle.loads((folder / self._file_name(signature)).read_bytes())
                return CompileResult._rebuild(context, *stored)
        _progress.starting(self._function.__module__)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            raise TypeError(f"{self._name} holds an address of this process, such as a large global array's.")
        if not (folder := _writable_folder()):
            return
        with suppress(OSError):  # a full disk only costs the next run its compile
            for older in folder.glob(f"{self._name}-*"):
                if not older.name.startswith(self._stem):
                    older.unlink()
            write_whole(folder / self._file_name(signature), serialize.dumps(result._reduce()))
