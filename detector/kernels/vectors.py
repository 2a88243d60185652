"""Short vectors that stay in registers, for use inside kernels.

They are LLVM's own, which it fits to whatever the processor has.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

# What Numba compiles for, and files its cache under.
_TRIPLE, _CPU, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_X86, _ARM = _TRIPLE.startswith("x86_64"), _TRIPLE.startswith(("aarch64", "arm64"))
_BITS = 512 if "+avx512bw" in _FEATURES else 256 if "+avx2" in _FEATURES else 128  # of a register
_HAS_SSSE3 = _BITS > 128 or "+ssse3" in _FEATURES
_HAS_VNNI = ("+avx512vnni" if _BITS == 512 else "+avxvnni") in _FEATURES

WORDS = _BITS // 32  # int32 in a register
# Four vectors of this many int32 fill at most half the registers: Arm has 32, and x86 at least 16.
LANES = 16 if _ARM else _BITS // 16
# The most bytes among which one instruction picks.
PICKABLE = 64 if "+avx512vbmi" in _FEATURES else 16

_X86_MULTIPLY_ADDS = {
    128: ("x86.ssse3.pmadd.ub.sw.128", "x86.sse2.pmadd.wd"),
    256: ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd"),
    512: ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512"),
}


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def address(context: Any, builder: Any, kind: Any, array: Any, first: Any, count: int) -> Any:
    """For intrinsics: a pointer to the vector of `count` items from place `first` of a C-contiguous array."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for place in (first, builder.add(first, first.type(count - 1))):
            cgutils.do_boundscheck(context, builder, place, array.nitems)
    pointer = builder.gep(array.data, [first])
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, count).as_pointer())


@contextmanager
def plain_loop(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """For intrinsics: a loop that runs at least once, and is not unrolled, since that spills registers."""
    before, body, module = builder.block, builder.append_basic_block(), builder.module
    builder.branch(body)
    builder.position_at_end(body)
    counter = builder.phi(start.type)
    counter.add_incoming(start, before)
    yield counter
    following = builder.add(counter, start.type(step))
    counter.add_incoming(following, builder.block)
    after, hint = builder.append_basic_block(), module.add_metadata(["llvm.loop.unroll.disable"])
    hints = ir.MDValue(module, [], str(len(module.metadata)))
    hints.operands = hints, hint  # a loop's hints start with themselves
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after).set_metadata("llvm.loop", hints)
    builder.position_at_end(after)


def forget_memory(builder: Any) -> None:
    """For intrinsics: no instruction, but the compiler must read again whatever it has read or written."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def shuffled(builder: Any, vector: Any, lanes: Sequence[int], next_vector: Any = None) -> Any:
    """For intrinsics: the given lanes of one vector, or of two end to end."""
    mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    return builder.shuffle_vector(vector, next_vector or vector, mask)


def joined(builder: Any, parts: list[Any]) -> Any:
    """For intrinsics: vectors of one length, a power of two of them, end to end."""
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [shuffled(builder, a, lanes, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def repeated(builder: Any, value: Any, count: int) -> Any:
    """For intrinsics: a vector with `value` in every lane."""
    one = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, ir.IntType(32)(0))
    return shuffled(builder, one, [0] * count)


def picked(builder: Any, vector: Any, picks: Any) -> Any:
    """For intrinsics: as `shuffled`, for PICKABLE bytes and lanes that are not known until it runs."""
    if PICKABLE == 64:
        return _call(builder, "x86.avx512.permvar.qi.512", vector.type, vector, picks)
    if _ARM or _HAS_SSSE3:
        name = "aarch64.neon.tbl1.v16i8" if _ARM else "x86.ssse3.pshuf.b.128"
        return _call(builder, name, vector.type, vector, picks)
    result = vector.type(ir.Undefined)
    for lane in map(ir.IntType(32), range(PICKABLE)):
        byte = builder.extract_element(vector, builder.extract_element(picks, lane))
        result = builder.insert_element(result, byte, lane)
    return result


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), operands)


def operation(result: Any, operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """What an intrinsic returns, from its types and `emit(context, builder, *operands)`."""
    return result(*operands), lambda context, builder, signature, values: emit(context, builder, *values)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, first: Any, count: Any) -> Any:
    """`count` items, a constant, from place `first` of a C-contiguous array of any shape."""

    def emit(context: Any, builder: Any, items: Any, place: Any, _: Any) -> Any:
        return builder.load(address(context, builder, array, items, place, count.literal_value), align=1)

    if array.layout != "C":
        return None
    return operation(Vector(array.dtype, count.literal_value), (array, types.int64, count), emit)


@intrinsic
def load_across(_: Any, array: Any, first: Any, step: Any) -> Any:
    """Four bytes from each of 16 places `step` apart: all the first bytes, then the second, and so on."""

    def emit(context: Any, builder: Any, items: Any, place: Any, apart: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), 16)(ir.Undefined)
        for row in range(16):
            four = builder.load(address(context, builder, array, items, place, 4), align=1)
            words = builder.insert_element(words, builder.bitcast(four, ir.IntType(32)), ir.IntType(32)(row))
            place = builder.add(place, apart)
        lanes = [4 * row + column for column in range(4) for row in range(16)]
        return shuffled(builder, builder.bitcast(words, ir.VectorType(ir.IntType(8), 64)), lanes)

    if array.layout != "C" or array.dtype != types.uint8:
        return None
    return operation(Vector(types.uint8, 64), (array, types.int64, types.int64), emit)


@intrinsic
def store(_: Any, array: Any, first: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, items: Any, place: Any, values: Any) -> None:
        builder.store(values, address(context, builder, array, items, place, vector.count), align=1)

    if array.layout != "C" or array.dtype != vector.dtype:
        return None
    return operation(types.void, (array, types.int64, vector), emit)


@intrinsic
def tagged(_: Any, vector: Any, tag: Any) -> Any:
    """Whole numbers: 4 × vector + tag."""

    def emit(context: Any, builder: Any, values: Any, addend: Any) -> Any:
        return builder.add(builder.shl(values, values.type(2)), repeated(builder, addend, vector.count))

    return operation(vector, (vector, vector.dtype), emit)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, a: Any, b: Any) -> Any:
        compare = builder.icmp_signed if first.dtype.signed else builder.icmp_unsigned
        return builder.select(compare(">", a, b), a, b)

    return operation(first, (first, first), emit)


@intrinsic
def add_scaled(_: Any, sums: Any, vector: Any, factor: Any) -> Any:
    """Floats: sums + vector × factor."""

    def emit(context: Any, builder: Any, old: Any, values: Any, scale: Any) -> Any:
        return builder.fadd(old, builder.fmul(values, repeated(builder, scale, sums.count)))

    return operation(sums, (sums, sums, sums.dtype), emit)


@intrinsic
def add_products(_: Any, sums: Any, fours: Any, four: Any) -> Any:
    """Each of LANES int32 sums, plus the dot product of its own four int8 in `fours` with the bytes `four`.

    Those must be under 128, so that two products fit in 16 bits.
    """

    def emit(context: Any, builder: Any, old: Any, signed: Any, small: Any) -> Any:
        small = repeated(builder, builder.bitcast(small, ir.IntType(32)), sums.count)
        small, step = builder.bitcast(small, signed.type), _BITS // 32
        parts = [
            _add_products(
                builder,
                shuffled(builder, old, range(i, i + step)),
                *(shuffled(builder, operand, range(4 * i, 4 * (i + step))) for operand in (small, signed)),
            )
            for i in range(0, sums.count, step)
        ]
        return joined(builder, parts)

    return operation(sums, (sums, fours, four), emit)


class DotProducts:
    """For intrinsics: one register of running sums, as `add_products` makes them, from 0.

    The sums of each four's first two products, and of its last two, must fit in 16 bits. An x86 without
    VNNI then keeps those apart, and saves a multiplication on every step.
    """

    def __init__(self, builder: Any) -> None:
        self._builder, self._is_halved = builder, _HAS_SSSE3 and not _HAS_VNNI
        self._ints = ir.VectorType(ir.IntType(32), WORDS)
        kind = ir.VectorType(ir.IntType(16), 2 * WORDS) if self._is_halved else self._ints
        self._sums = cgutils.alloca_once_value(builder, kind(0))

    def add(self, four: Any, signed: Any) -> None:
        builder = self._builder
        small = builder.bitcast(repeated(builder, builder.bitcast(four, ir.IntType(32)), WORDS), signed.type)
        old = builder.load(self._sums)
        if self._is_halved:
            new = builder.add(old, _call(builder, _X86_MULTIPLY_ADDS[_BITS][0], old.type, small, signed))
        else:
            new = _add_products(builder, old, small, signed)
        builder.store(new, self._sums)

    def total(self) -> Any:
        sums = self._builder.load(self._sums)
        if not self._is_halved:
            return sums
        return _call(self._builder, _X86_MULTIPLY_ADDS[_BITS][1], self._ints, sums, sums.type(1))


def _add_products(builder: Any, sums: Any, small: Any, signed: Any) -> Any:
    """For one register. LLVM does not find these instructions unaided. Every way gives the same sums."""
    ints, shorts = sums.type, ir.VectorType(ir.IntType(16), _BITS // 16)
    call = partial(_call, builder)

    def evens_and_odds(vector: Any, wider: Any) -> list[Any]:
        halves = (shuffled(builder, vector, range(first, vector.type.count, 2)) for first in (0, 1))
        return [builder.sext(half, wider) for half in halves]

    if _ARM and _has_sdot():
        return call("aarch64.neon.sdot.v4i32.v16i8", ints, sums, small, signed)
    if _HAS_VNNI:
        operands = (builder.bitcast(operand, ints) for operand in (sums, small, signed))
        return call(f"x86.avx512.vpdpbusd.{_BITS}", ints, *operands)

    # Otherwise in two steps: the products are added in twos, and then those are.
    of_bytes, of_shorts = _X86_MULTIPLY_ADDS[_BITS]
    if _HAS_SSSE3:
        twos = call(of_bytes, shorts, small, signed)
    else:
        twos = builder.add(
            *map(builder.mul, evens_and_odds(small, shorts), evens_and_odds(signed, shorts), strict=True)
        )
    if _X86:
        return builder.add(sums, call(of_shorts, ints, twos, shorts(1)))
    if _ARM:
        return builder.add(sums, call("aarch64.neon.saddlp.v4i32.v8i16", ints, twos))
    return builder.add(sums, builder.add(*evens_and_odds(twos, ints)))


@cache
def _has_sdot() -> bool:
    """On Arm, LLVM leaves this out of the features but infers it from the name. So see whether it uses it."""
    dot_product = binding.parse_assembly("""
        declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
        define i32 @square(<16 x i8> %bytes) {
            %wide = sext <16 x i8> %bytes to <16 x i32>
            %squares = mul <16 x i32> %wide, %wide
            %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %squares)
            ret i32 %sum
        }""")
    machine = binding.Target.from_triple(_TRIPLE).create_target_machine(_CPU, _FEATURES)
    return "sdot" in machine.emit_assembly(dot_product)
