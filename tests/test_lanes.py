"""Lanes against numpy, at lengths that end in the middle of a vector."""

import numba
import numpy as np
import pytest

from chromaseg import lanes
from chromaseg.lanes import WIDTH, cube_root, exp, inverse_fifth_root, load, log, power, sin, store


def applied(function, *arrays):
    @numba.njit
    def run(x, y, out):
        for i in range(0, len(out), WIDTH):
            store(out, i, function(load(x, i), load(y, i)))

    out = np.empty(len(arrays[0]))
    run(arrays[0], arrays[-1], out)
    return out


RNG = np.random.default_rng(0)
WIDE = np.concatenate([10 ** RNG.uniform(-300, 300, 5000), 1 + RNG.normal(0, 0.1, 5001), [1, 2]])
SIGNED = np.concatenate([RNG.normal(0, 1, 5001) * 10 ** RNG.uniform(-6, 1.5, 5001), [0, 0, 1, -1]])


@pytest.mark.parametrize(
    ("ours", "theirs", "values"),
    [
        (lambda x, _: exp(x), np.exp, SIGNED),
        (lambda x, _: log(x), np.log, WIDE),
        (lambda x, _: cube_root(x), np.cbrt, WIDE),
        (lambda x, _: inverse_fifth_root(x), lambda x: x**-0.2, WIDE[5000:]),
        (lambda x, _: sin(x), np.sin, np.linspace(-np.pi / 2, np.pi / 2, 1001)),
        (lambda x, _: power(x, 7.0), lambda x: x**7, np.abs(SIGNED)),
        (lambda x, _: power(x, 2.25), lambda x: x**2.25, np.abs(SIGNED)),
    ],
    ids=["exp", "log", "cube root", "fifth root", "sin", "whole power", "power"],
)
def test_elementary_functions(ours, theirs, values):
    np.testing.assert_allclose(applied(numba.njit(ours), values), theirs(values), rtol=1e-14)


def test_atan2_in_every_quadrant_and_on_the_axes():
    axes = np.array(list(np.ndindex(3, 3))).T - 1.0
    y, x = np.hstack([[SIGNED, np.random.default_rng(1).permutation(SIGNED)], axes])
    np.testing.assert_allclose(applied(lanes.atan2, y, x), np.arctan2(y, x), rtol=1e-14)


@numba.njit
def copy_rows(source, target, sums):
    for row in range(len(source)):
        for i in range(0, source.shape[1] + 2 * WIDTH, WIDTH):
            sums[row] += lanes.total(load(source, (row, i)))
            if row % 2:
                store(target, (row, i), load(source, (row, i)))


@pytest.mark.parametrize("length", [0, 1, 15, 16, 17, 47])
def test_nothing_beyond_a_row_is_read_or_written(length):
    source = np.arange(1.0, 1 + 3 * length).reshape(3, length)
    target, sums = np.zeros_like(source), np.zeros(3)
    copy_rows(source, target, sums)
    np.testing.assert_array_equal(sums, source.sum(axis=1))
    np.testing.assert_array_equal(target, source * [[0], [1], [0]])


def test_other_numba_code_keeps_its_builtins():
    run = numba.njit(lambda values: (min(values), max(1, 2, 3), min(4.5, 2), abs(-3), 7 >> 1))
    assert run(np.array([3, 1, 2])) == (1, 3, 2, 3, 3)


def test_pair_products_are_signed():
    @numba.njit
    def run(x, y, out):
        for i in range(0, len(out), WIDTH):
            store(out, i, lanes.pair_products(load(x, i), load(y, i)))

    x, y = np.random.default_rng(0).integers(-32767, 32768, (2, 101, 2), np.int16)
    run(x.view(np.int32).ravel(), y.view(np.int32).ravel(), out := np.empty(101, np.int32))
    np.testing.assert_array_equal(out, (x.astype(int) * y).sum(axis=1))
