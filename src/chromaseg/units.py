"""Units of length, as users and files spell them."""

INCH = 25_400.0
"""In micrometres."""

_SPELLINGS = {
    1e-6: "pm picometer",
    1e-4: "å angstrom",
    1e-3: "nm nanometer",
    1.0: "um μm \\u00b5m \\u03bcm micron micrometer",
    1e3: "mm millimeter",
    1e4: "cm centimeter",
    1e5: "dm decimeter",
    INCH: "in inch inche",
    1e6: "m meter",
}
_MICROMETRES = {name: size for size, names in _SPELLINGS.items() for name in names.split()}


def micrometres_in(unit: object) -> float | None:
    """Return the length of a unit in micrometres, or None if it is not a unit of length."""
    # casefold also joins the micro sign with mu, and the ångström sign with its letter.
    name = str(unit).strip().casefold().replace("metre", "meter")
    return _MICROMETRES.get(name if name == "ms" else name.removesuffix("s"))
