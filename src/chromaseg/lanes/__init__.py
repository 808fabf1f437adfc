"""Sixteen numbers at once, for kernels: a numba type that LLVM maps to any CPU's vector registers.

Arithmetic, comparisons, ``abs``, ``min``, ``max``, `math.sqrt` and `math.copysign` work lane by
lane, and a plain number beside lanes takes their type. Unlike a loop that is left to the compiler,
this keeps a whole formula in registers, rounds every element alike, and compiles quickly.
"""

from chromaseg.lanes.elementary import atan2, cube_root, exp, inverse_fifth_root, log, power, sin
from chromaseg.lanes.memory import all_listed, feature, load, load_triples, store, take
from chromaseg.lanes.operations import (
    bits,
    convert,
    first_bit,
    full,
    highest,
    lowest,
    pair_products,
    total,
    view,
    where,
)
from chromaseg.lanes.vectors import WIDTH, Lanes, Triple

__all__ = [
    "WIDTH",
    "Lanes",
    "Triple",
    "all_listed",
    "atan2",
    "bits",
    "convert",
    "cube_root",
    "exp",
    "feature",
    "first_bit",
    "full",
    "highest",
    "inverse_fifth_root",
    "load",
    "load_triples",
    "log",
    "lowest",
    "pair_products",
    "power",
    "sin",
    "store",
    "take",
    "total",
    "view",
    "where",
]
