"""Pixel sizes as files state them, converted to micrometres."""

import math
from typing import Any

from chromaseg.units import INCH, micrometres_in

# 182.88 dpi is the default of 72 where the unit is centimetres.
_PRINTER_DPI = (
    144,
    150,
    180,
    182.88,
    200,
    220,
    240,
    300,
    350,
    360,
    400,
    600,
    720,
    1200,
    2400,
    4800,
)
_FINEST_PRINTER_DPI = 10_000
_FINEST_SCREEN_DPI = 130
# Micro-Manager writes an unknown size as 2⁻³² cm.
_SMALLEST = 3e-6


def micrometres(length: Any, unit: object) -> float | None:
    """Convert a length; None if it is missing, next to nothing, or not in a unit of length."""
    size = micrometres_in(unit)
    if length is None or size is None or not _SMALLEST < float(length) * size < math.inf:
        return None
    # Twelve digits undo the rounding of TIFF's fractions.
    return float(f"{float(length) * size:.12g}")


def from_density(pixels_per_unit: float, unit: object) -> float | None:
    """Return the pixel size that a resolution field gives, unless it is a printer's setting."""
    size = micrometres(1 / pixels_per_unit, unit) if pixels_per_unit else None
    if size is None:
        return None
    dpi = INCH / size
    if unit == "inch":
        return size if dpi > _FINEST_PRINTER_DPI else None
    usual = any(math.isclose(dpi, printer, rel_tol=0.003) for printer in _PRINTER_DPI)
    return size if dpi > _FINEST_SCREEN_DPI and not usual else None
