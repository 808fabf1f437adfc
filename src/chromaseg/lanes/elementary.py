"""Elementary functions on lanes of doubles, right to the last few bits.

numba would call the C library for one lane after another, which takes several times as long. Each
function brings its argument into a small range and sums a Taylor series there.
"""

import math

import numpy as np

from chromaseg.jit import helper
from chromaseg.lanes.operations import convert, full, polynomial, view, where
from chromaseg.lanes.vectors import Lanes

_EXP = tuple(1 / math.factorial(n) for n in range(14))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(11))
_ATANH = tuple(1 / (2 * n + 1) for n in range(11))
_ATAN = tuple((-1) ** n / (2 * n + 1) for n in range(15))
# The series of (1 − h)**(−1/3) and (1 − h)**(−1/5).
_THIRDS, _FIFTHS = (
    tuple(math.prod(1 / root + i for i in range(n)) / math.factorial(n) for n in range(6))
    for root in (3, 5)
)
_LN2, _ROOT_3, _TAN_15 = math.log(2), math.sqrt(3), math.tan(math.pi / 12)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_BIAS = 1023


@helper
def exp(x: Lanes) -> Lanes:
    """e**x, with x taken to lie within ±700."""
    x = min(max(x, -700.0), 700.0)
    exponent = convert(x * (1 / _LN2) + (_BIAS + 0.5), np.int32)
    rest = x - convert(exponent - _BIAS, np.float64) * _LN2
    return polynomial(rest, _EXP) * view(convert(exponent, np.int64) << 52, np.float64)


@helper
def log(x: Lanes) -> Lanes:
    """The natural logarithm of positive numbers."""
    exponent = view(x, np.int64) + ((_BIAS << 52) - _ROOT_HALF_BITS) >> 52
    mantissa = view(view(x, np.int64) - (exponent - _BIAS << 52), np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    doublings = convert(convert(exponent, np.int32) - _BIAS, np.float64)
    return doublings * _LN2 + 2 * s * polynomial(s * s, _ATANH)


@helper
def power(x: Lanes, p: float) -> Lanes:
    """x**p, neither being negative: by multiplication alone where p is whole."""
    n = int(p)
    result = where(x > 0, exp((p - n) * log(x)), 0.0) if p > n else full(1.0)
    while n:
        if n & 1:
            result *= x
        x, n = x * x, n >> 1
    return result


@helper
def _near_inverse_root(x: Lanes, n: int) -> Lanes:
    """x**(−1/n) to within 4%: the high bits of a double are nearly its logarithm."""
    high = convert(convert(view(x, np.int64) >> 32, np.int32), np.float64)
    high = (_BIAS - 0.05) * 2**20 * (1 + 1 / n) - high * (1 / n)
    return view(convert(convert(high, np.int32), np.int64) << 32, np.float64)


@helper
def cube_root(x: Lanes) -> Lanes:
    """x**(1/3) of positive numbers."""
    y = _near_inverse_root(x, 3)
    y *= polynomial(1 - x * y * (y * y), _THIRDS)
    y *= polynomial(1 - x * y * (y * y), _THIRDS[:4])
    return x * y * y


@helper
def inverse_fifth_root(x: Lanes) -> Lanes:
    """x**(−1/5) of positive numbers."""
    y = _near_inverse_root(x, 5)
    y *= polynomial(1 - x * y * (y * y) * (y * y), _FIFTHS)
    return y * polynomial(1 - x * y * (y * y) * (y * y), _FIFTHS[:4])


@helper
def sin(x: Lanes) -> Lanes:
    """The sine of angles within ±π/2."""
    return x * polynomial(x * x, _SIN)


@helper
def atan2(y: Lanes, x: Lanes) -> Lanes:
    """The angle of the point (x, y), from −π to π."""
    low, high = min(abs(x), abs(y)), max(abs(x), abs(y))
    turned = low > _TAN_15 * high  # By 30°, which leaves no more than 15°.
    rise, run = where(turned, _ROOT_3 * low - high, low), where(turned, _ROOT_3 * high + low, high)
    t = rise / where(run > 0, run, 1.0)
    angle = t * polynomial(t * t, _ATAN)
    angle = where(turned, angle + math.pi / 6, angle)
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    return math.copysign(where(x < 0, math.pi - angle, angle), y)
