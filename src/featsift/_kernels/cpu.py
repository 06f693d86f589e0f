"""The CPU that Numba compiles for, which is the host's unless NUMBA_CPU_NAME says otherwise.

Code that depends on the CPU asks `AVX512` and nothing finer. A wheel's kernels are built for a
level of x86-64, and must agree with the Python around them on every CPU of that level.
"""

from numba.core.registry import cpu_target

_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3}  # the best first


def level_of(name: str, features: str) -> str | None:
    """The best level that a target can run. `features` is LLVM's list, such as "+avx,-fma"."""
    if not features:
        return name if name in LEVELS else None
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    return next((level for level, needed in LEVELS.items() if needed <= present), None)


TARGET: tuple[str, str] = cpu_target.target_context.codegen().magic_tuple()[1:]
LEVEL = level_of(*TARGET)
AVX512 = LEVEL == "x86-64-v4"
