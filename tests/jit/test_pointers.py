import copy
import gc
import pickle
from typing import NamedTuple

import numba
import numpy as np
import pytest

from nextclick.jit import by_pointer, record


@by_pointer
class Inner(NamedTuple):
    table: np.ndarray
    small: np.float32


@by_pointer
class Outer(NamedTuple):
    total: int
    pair: tuple
    inner: Inner
    flag: bool
    records: np.ndarray


def outer():
    records = np.array([(1, 2.5), (3, 4.5)], record(a=np.uint8, b=np.float64))
    inner = Inner(np.arange(24, dtype=np.int16).reshape(2, 3, 4), np.float32(0.25))
    return Outer(-7, (1.5, np.arange(3.0)), inner, True, records)


def read(given):
    count, (number, numbers), inner, flag, _ = given
    table = inner.table
    by_name = given.records[1]["b"], len(given.records), inner.small, given[-2]
    return count, number, numbers[1:].sum(), flag, table[1][2, 3], table[:, 1].sum(), by_name


compiled = numba.njit(boundscheck=True)(read)


def test_a_kernel_reads_what_python_reads():
    assert compiled(outer()) == read(outer()) == (-7, 1.5, 3, True, 23, 92, (4.5, 2, 0.25, True))


@pytest.mark.parametrize("again", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_points_to_its_own_arrays(again):
    first = outer()
    compiled(first)
    second = again(first)
    first.inner.table[:] = 0
    del first
    gc.collect()
    assert compiled(second) == read(outer())
    assert compiled(second._replace(total=2))[0] == 2


def test_bounds_are_checked_through_a_pointer():
    with pytest.raises(IndexError):
        compiled(outer()._replace(records=outer().records[:1]))
