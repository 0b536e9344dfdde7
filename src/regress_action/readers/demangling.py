"""Readable names for CUDA kernels, free of what nvcc derives from a file's path."""

import ctypes
import functools
import re
import sys


def signature(symbol: str) -> str:
    """Such as `void tile<32>(float*)`; the symbol itself where it is not a C++ name."""
    if static := re.match(r"__nv_static_(\d{1,4})_", symbol):
        symbol = symbol[static.end() + int(static[1]) + 1 :] or symbol
    return re.sub(r"\(anonymous namespace\)::|_INTERNAL_\w+::", "", _demangled(symbol))


def short(signature: str) -> str:
    """A signature without its parameters and return type."""
    depth = 0
    if signature.endswith(")"):
        for place in reversed(range(len(signature))):
            depth += {")": 1, "(": -1}.get(signature[place], 0)
            if depth == 0:
                return signature[:place].removeprefix("void ")
    return signature


@functools.cache
def _cpp_runtime() -> ctypes.CDLL:
    """numpy needs this library too, so it is there wherever regress runs."""
    library = ctypes.CDLL("libc++.1.dylib" if sys.platform == "darwin" else "libstdc++.so.6")
    library.__cxa_demangle.restype = ctypes.c_void_p
    return library


def _demangled(symbol: str) -> str:
    # Without this test, a C kernel called `f` would come back as `float`.
    if not symbol.startswith("_Z"):
        return symbol
    address = _cpp_runtime().__cxa_demangle(symbol.encode(), None, None, None)
    if not address:
        return symbol
    name = ctypes.string_at(address).decode(errors="replace")
    _cpp_runtime().free(ctypes.c_void_p(address))
    return name
