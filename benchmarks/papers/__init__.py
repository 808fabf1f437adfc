"""Reproduce the two papers behind chromaseg: ``python -m benchmarks.papers BSDS_FOLDER``."""
