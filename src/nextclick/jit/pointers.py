"""Named tuples that kernels receive, and pass on, as one pointer.

Numba hands over a tuple word by word, seven for each array. With dozens of arrays, that takes most
of the time of a call from Python, and of compiling. A kernel reads both kinds in the same way.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar, cast

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba import extending, types

from nextclick.jit.internals import array_from_parts

Value = TypeVar("Value")
TupleClass = TypeVar("TupleClass", bound=type[tuple[Any, ...]])

_WORD = ir.IntType(64)


class _Block(np.ndarray):
    members: tuple[Any, ...]  # keeps alive what its words point to


class _Kept(Generic[Value]):
    """As `cached_property`, whose lock in Python 3.11 can deadlock threads and a forked process."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make = make

    def __get__(self, instance: Any, _owner: Any) -> Value:
        if instance is None:
            return cast(Value, self)
        return cast(Value, vars(instance).setdefault(self._make.__name__, self._make(instance)))


class _ByPointer(tuple[Any, ...]):
    @_Kept
    def block(self) -> _Block:
        """The members, as the words that a kernel reads."""
        members = tuple(self)
        block = np.fromiter(_words(members), np.int64).view(_Block)
        block.members = members
        return block

    @_Kept
    def address(self) -> int:
        return int(self.block.ctypes.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self)  # a copy has a block of its own


def by_pointer(plain: TupleClass) -> TupleClass:
    """For a named tuple that outlives many calls. Only Python can make one, not a kernel."""
    about = {"__module__": plain.__module__, "__doc__": plain.__doc__}
    return cast(TupleClass, type(plain.__name__, (_ByPointer, plain), about))


def block_of(members: Any) -> Any:
    """A `by_pointer` tuple as an array of words, whose type is the same for all of them."""
    return members.block


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, _ByPointer):
        yield value.address
    elif isinstance(value, tuple):
        for member in value:
            yield from _words(member)
    elif isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield from (value.ctypes.data, *value.shape)
    elif isinstance(value, float | np.floating):
        yield from struct.unpack("q", struct.pack("d", value))
    else:
        yield int(value)


class _Pointer(types.NamedTuple):  # type: ignore[misc]
    def __init__(self, kinds: tuple[Any, ...], cls: type) -> None:
        super().__init__(kinds, cls)
        # A type's name is part of every function's symbol, so a long one slows compiling.
        self.name: str = f"{cls.__name__}_{xxhash.xxh3_64_hexdigest(self.name.encode())}"

    def can_convert_to(self, _typing: Any, _other: Any) -> None:
        """Other members would lie in other words."""


extending.register_model(_Pointer)(extending.models.OpaqueModel)


@extending.typeof_impl.register(_ByPointer)  # type: ignore[untyped-decorator]
def _type_of(value: _ByPointer, _context: Any) -> _Pointer:
    return _Pointer(tuple(map(numba.typeof, value)), type(value))


@extending.unbox(_Pointer)  # type: ignore[untyped-decorator]
def _unbox(_kind: Any, value: Any, unboxing: Any) -> Any:
    python, builder = unboxing.pyapi, unboxing.builder
    address = python.object_getattr_string(value, "address")
    pointer = python.long_as_voidptr(address)
    python.decref(address)
    return extending.NativeValue(pointer, builder.icmp_unsigned("==", pointer, pointer.type(None)))


def _word_count(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple) and not isinstance(kind, _Pointer):
        return sum(map(_word_count, kind))
    return int(1 + kind.ndim) if isinstance(kind, types.Array) else 1


def _load(context: Any, builder: Any, kind: Any, block: Any, first: int) -> Any:
    """The member whose words start at this one."""

    def word(offset: int, held: Any) -> Any:
        place = builder.gep(block, [_WORD(first + offset)], inbounds=True)
        value = builder.load(builder.bitcast(place, held.as_pointer()))
        # No store changes it, so that it can stay in a register throughout a loop.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, _Pointer):
        return word(0, context.get_value_type(kind))
    if isinstance(kind, types.BaseTuple):
        starts = np.cumsum([first, *map(_word_count, kind)]).tolist()
        members = [_load(context, builder, kind[at], block, starts[at]) for at in range(len(kind))]
        return context.make_tuple(builder, kind, members)
    if isinstance(kind, types.Array):
        data = word(0, context.get_data_type(kind.dtype).as_pointer())
        shape = [word(1 + axis, _WORD) for axis in range(kind.ndim)]
        return array_from_parts(context, builder, kind, data, shape)
    held = types.float64 if isinstance(kind, types.Float) else types.int64
    return context.cast(builder, word(0, context.get_value_type(held)), held, kind)


def _member(context: Any, builder: Any, kind: Any, pointer: Any, number: int) -> Any:
    block, first = builder.bitcast(pointer, _WORD.as_pointer()), kind.types[:number]
    return _load(context, builder, kind[number], block, sum(map(_word_count, first)))


@extending.lower_getattr_generic(_Pointer)  # type: ignore[untyped-decorator]
def _by_name(context: Any, builder: Any, kind: Any, pointer: Any, name: str) -> Any:
    return _member(context, builder, kind, pointer, kind.fields.index(name))


@extending.lower_builtin("static_getitem", _Pointer, types.IntegerLiteral)  # type: ignore[untyped-decorator]
def _by_place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _member(context, builder, signature.args[0], *values)
