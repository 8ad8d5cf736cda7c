from typing import NamedTuple

import numba
import numpy as np

from nextclick.data.text_arrays import read_only
from nextclick.jit import by_pointer, record
from nextclick.jit.signatures import signature_of


class Plain(NamedTuple):
    member: object


@by_pointer
class Pointed(NamedTuple):
    member: object


def test_arguments_that_numba_tells_apart_never_share_a_signature():
    square, aligned = np.zeros((4, 4)), record(key=np.int64)
    arrays = square, square.T, square[::2, ::2], square[0], read_only(square), square.astype("f")
    records = np.zeros(1, aligned), np.zeros(1, aligned.descr), np.zeros(1, record(other=np.int64))
    values = [*arrays, *records, 1, 2**63, True, 1.0, np.uint32(1), None, (1,), (1, 1)]
    for value in values * 2:
        for argument in (value, (value,), Plain(value), Pointed(value)):
            assert signature_of((argument,)) == (numba.typeof(argument),)


def test_arguments_of_one_kind_are_typed_once():
    assert signature_of((Pointed(np.zeros(1)), 1)) is signature_of((Pointed(np.ones(9)), 2))
