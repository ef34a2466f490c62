"""The one way in which gpm compiles a function."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from gpm.basics import floors
from gpm.basics.messages import log
from gpm.compiled.shortcuts import HelperCompiler


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    jit = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"}, **options)
    return jit(function)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse_to_interpret
    compiled = _jit(function, no_cfunc_wrapper=True, **options)
    try:
        compiled.enable_caching()
    except RuntimeError:  # No folder can be written.
        _Announcer.outlook = "Set NUMBA_CACHE_DIR to a writable folder to keep them for later runs."
        return compiled
    # Numba's disk cache notices an edit to the function's own file only, and kernels call across
    # files. So the stamp of the whole folder joins Numba's version, which is compared before a
    # stale index is unpickled: that may name classes which are gone.
    stamp = _stamp(Path(function.__code__.co_filename).parent)
    compiled._cache._cache_file._version = f"{numba.__version__} {stamp}"
    return compiled


def _refuse_to_interpret(*arguments: Any) -> None:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but gpm's kernels are written in vector instructions, which "
        "Python cannot interpret. Unset it"
    )


@cache
def _stamp(folder: Path) -> str:
    shared = Path(__file__).parent
    folders = {folder, shared}
    if folder == shared:  # The seam is compiled around each family's scorer.
        folders.update(shared.parent.glob("families/*/kernels"))
    sources = sorted(source for each in folders for source in each.glob("*.py"))
    sources.append(Path(floors.__file__))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that releases the GIL and is cached on disk."""
    return _compile(function)


def entry[F: Callable[..., Any]](function: F) -> F:
    """Compile a `kernel` that allocates nothing, and so need not count references."""
    return _compile(function, _nrt=False)


def hot[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper of kernels that allocates nothing. Python cannot call it."""
    return _helper(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a small `hot` helper into each of its callers."""
    return _helper(function, forceinline=True)


def apart[F: Callable[..., Any]](function: F) -> F:
    """Compile a large helper once. A `hot` one is copied wherever an `inlined` one calls it."""
    return _helper(function, forceinline=False)


def _helper(function: Callable[..., Any], **options: Any) -> Any:
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return _jit(function, _nrt=False, pipeline_class=HelperCompiler, **unwrapped, **options)


class _Announcer(event.Listener):
    """Says once that a kernel is compiling, which does not happen when the cache has it."""

    announced = False
    outlook = "Later runs reuse them."

    def on_start(self, started: event.Event) -> None:
        module = str(started.data["dispatcher"].__module__)
        # The backend's one closure is small, and no cache can hold it.
        if not self.announced and module.startswith("gpm.") and ".backend." not in module:
            self.announced = True
            log.info("Compiling gpm's kernels. %s", self.outlook)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
