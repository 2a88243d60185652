"""Two steps of a cascade on a run of neighbouring samples, as vector instructions, for use inside kernels.

Written as loops they vectorise too, but behind checks for overlapping arrays that cost more than a short run
does. The vectors here are LLVM's own, which it fits to whatever the processor has. Nothing checks bounds.
"""

from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from detector.kernels import RUN


class _Emitter:
    """Writes instructions on the C-contiguous arrays among a call's operands, which go by their position."""

    def __init__(self, context: Any, builder: Any, signature: Any, operands: Any) -> None:
        self.builder = builder
        self._data = [
            context.make_array(kind)(context, builder, operand).data
            if isinstance(kind, types.Array)
            else None
            for kind, operand in zip(signature.args, operands, strict=True)
        ]

    def skip(self, array: int, count: Any) -> None:
        self._data[array] = self.builder.gep(self._data[array], [count])

    def item(self, array: int, place: Any) -> Any:
        place = ir.IntType(64)(place) if isinstance(place, int) else self.builder.zext(place, ir.IntType(64))
        return self.builder.load(self.builder.gep(self._data[array], [place]))

    def address_of_run(self, array: int, first: Any) -> Any:
        pointer = self.builder.gep(self._data[array], [first])
        return self.builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, RUN).as_pointer())

    def run(self, array: int, first: Any) -> Any:
        return self.builder.load(self.address_of_run(array, first), align=1)

    def repeated(self, value: Any) -> Any:
        empty = ir.Constant(ir.VectorType(value.type, RUN), ir.Undefined)
        one = self.builder.insert_element(empty, value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(one, empty, ir.Constant(ir.VectorType(ir.IntType(32), RUN), None))


@intrinsic
def add_tree(
    _: Any,
    tests: Any,
    thresholds: Any,
    leaves: Any,
    maps: Any,
    offsets: Any,
    runs: Any,
    scores: Any,
    tree: Any,
) -> Any:
    """Add complete tree number `tree` to `scores`, for the RUN samples from each start in `runs`.

    `tests` is (trees, splits, 2), each split's feature and minus, level by level. `leaves` is
    (trees, 2, 2, …), with an axis for each level. Every split is tested, in the thresholds' type, so that
    nothing branches.
    """
    arrays = tests, thresholds, leaves, maps, offsets, runs, scores
    if any(array.layout != "C" for array in arrays):
        return None
    TESTS, THRESHOLDS, LEAVES, MAPS, OFFSETS, RUNS, SCORES = range(len(arrays))
    n_splits = 2 ** (leaves.ndim - 1) - 1

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        code = _Emitter(context, builder, signature, operands)
        for array, size in ((TESTS, 2 * n_splits), (THRESHOLDS, n_splits), (LEAVES, n_splits + 1)):
            code.skip(array, builder.mul(operands[-1], operands[-1].type(size)))

        @cache
        def read(node: int) -> Any:
            if node >= n_splits:
                return code.repeated(code.item(LEAVES, node - n_splits))
            feature, minus = code.item(TESTS, 2 * node), code.item(TESTS, 2 * node + 1)
            subtracts = code.repeated(builder.icmp_unsigned("!=", feature, minus))
            bar = code.repeated(code.item(THRESHOLDS, node))
            return code.item(OFFSETS, feature), code.item(OFFSETS, minus), subtracts, bar

        if n_splits <= 3:  # a small tree fits in registers, so it is read once, ahead of the runs
            for node in range(2 * n_splits + 1):
                read(node)

        def value_under(node: int, first: Any) -> Any:
            if node >= n_splits:
                return read(node)
            a, b, subtracts, bar = read(node)
            x, y = code.run(MAPS, builder.add(first, a)), code.run(MAPS, builder.add(first, b))
            if isinstance(thresholds.dtype, types.Float):
                right = builder.fcmp_ordered(">", builder.select(subtracts, builder.fsub(x, y), x), bar)
            else:
                x, y = builder.zext(x, bar.type), builder.zext(y, bar.type)
                right = builder.icmp_signed(
                    ">", builder.sub(x, builder.and_(y, builder.sext(subtracts, bar.type))), bar
                )
            return builder.select(right, value_under(2 * node + 2, first), value_under(2 * node + 1, first))

        with cgutils.for_range(
            builder, context.make_array(runs)(context, builder, operands[RUNS]).nitems
        ) as loop:
            first = code.item(RUNS, loop.index)
            total = builder.fadd(code.run(SCORES, first), value_under(0, first))
            builder.store(total, code.address_of_run(SCORES, first), align=1)

    return types.void(*arrays, types.int64), emit


@intrinsic
def reject_under(_: Any, scores: Any, first: Any, floor: Any) -> Any:
    """Set to −∞ those of the RUN `scores` from `first` that are under `floor`. Says whether any is left."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        code = _Emitter(context, builder, signature, operands)
        old, rejected = code.run(0, operands[1]), code.repeated(ir.FloatType()(float("-inf")))
        new = builder.select(builder.fcmp_ordered("<", old, code.repeated(operands[2])), rejected, old)
        builder.store(new, code.address_of_run(0, operands[1]), align=1)
        left = builder.bitcast(builder.fcmp_ordered(">", new, rejected), ir.IntType(RUN))
        return builder.icmp_unsigned("!=", left, left.type(0))

    return types.boolean(scores, first, floor), emit
