"""The inner loops of convolution.py, spelt out in vectors for LLVM."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import batched
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from detector.kernels.vectors import (
    WORDS,
    DotProducts,
    address,
    forget_memory,
    joined,
    operation,
    plain_loop,
    repeated,
    shuffled,
)

FULL = 127  # the largest value in a map
GROUP = 16  # filters stored side by side
CELLS = 12 if WORDS == GROUP else 6  # worked on at once: as many as leave their sums in registers
_WHOLE = ir.IntType(64)
_SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), GROUP) for bits in (16, 32))
_REALS = ir.VectorType(ir.FloatType(), GROUP)


class _Operands:
    """An intrinsic's, by name. A place in an array is given as terms to be added up."""

    def __init__(self, context: Any, builder: Any, kinds: dict[str, Any], values: Sequence[Any]) -> None:
        self._context, self._builder, self._kinds = context, builder, kinds
        self._values = dict(zip(kinds, values, strict=True))

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def size(self, name: str) -> Any:
        return self._context.make_array(self._kinds[name])(self._context, self._builder, self[name]).nitems

    def _at(self, name: str, count: int, terms: Sequence[Any]) -> Any:
        place = reduce(self._builder.add, (_WHOLE(term) if isinstance(term, int) else term for term in terms))
        return address(self._context, self._builder, self._kinds[name], self[name], place, count)

    def load(self, name: str, count: int, *terms: Any) -> Any:
        return self._builder.load(self._at(name, count, terms), align=1)

    def item(self, name: str, *terms: Any) -> Any:
        return self._builder.bitcast(self.load(name, 1, *terms), _WHOLE)

    def store(self, vector: Any, name: str, *terms: Any) -> None:
        self._builder.store(vector, self._at(name, vector.type.count, terms), align=1)


def _operation(emit: Callable[[Any, _Operands], None], **kinds: Any) -> Any:
    return operation(
        types.void,
        tuple(kinds.values()),
        lambda context, builder, *values: emit(builder, _Operands(context, builder, kinds, values)),
    )


@intrinsic
def fill_cells(
    _: Any,
    weights: Any,
    factors: Any,
    spans: Any,
    source: Any,
    addends: Any,
    out: Any,
    cells: Any,
    is_added: Any,
    sums: Any,
) -> Any:
    """All filters at CELLS cells, whose places in `source`, `addends` and `out` are the rows of `cells`.

    A row of `spans` has the offsets from a cell's place between which the bytes for the next weights lie.
    `sums` is room for (CELLS, GROUP) int32.
    """

    def emit(builder: Any, operands: _Operands) -> None:
        starts = [operands.item("cells", cell) for cell in range(CELLS)]
        tap = cgutils.alloca_once_value(builder, _WHOLE(0))
        filters = builder.udiv(operands.size("factors"), _WHOLE(3))
        with plain_loop(builder, _WHOLE(0), filters, GROUP) as lane:
            _add_up(builder, operands, starts, tap)
            with builder.if_else(operands["is_added"]) as branches:
                for branch, adds in zip(branches, (True, False), strict=True):
                    with branch:
                        _activate(builder, operands, lane, adds)

    return _operation(
        emit,
        weights=weights,
        factors=factors,
        spans=spans,
        source=source,
        addends=addends,
        out=out,
        cells=cells,
        is_added=is_added,
        sums=sums,
    )


def _add_up(builder: Any, operands: _Operands, starts: list[Any], tap: Any) -> None:
    """Set `sums` for one group, whose weights begin where `tap` points. It is moved past them."""
    lanes = range(0, GROUP, WORDS)
    for cell in range(CELLS):
        operands.store(_INTS(0), "sums", cell * GROUP)
    with plain_loop(builder, _WHOLE(0), operands.size("spans"), 2) as span:
        products = [[DotProducts(builder) for _ in lanes] for _ in starts]
        with plain_loop(builder, operands.item("spans", span), operands.item("spans", span, 1), 4) as offset:
            signed = [operands.load("weights", 4 * WORDS, builder.load(tap), 4 * lane) for lane in lanes]
            builder.store(builder.add(builder.load(tap), _WHOLE(4 * GROUP)), tap)
            for start, of_cell in zip(starts, products, strict=True):
                four = operands.load("source", 4, start, offset)
                for register, part in zip(of_cell, signed, strict=True):
                    register.add(four, part)
        forget_memory(builder)  # or LLVM would hold the sums in registers that it does not have
        for cell, of_cell in enumerate(products):
            totals = joined(builder, [register.total() for register in of_cell])
            operands.store(
                builder.add(operands.load("sums", GROUP, cell * GROUP), totals), "sums", cell * GROUP
            )


def _activate(builder: Any, operands: _Operands, lane: Any, adds: bool) -> None:
    """From `sums` to `out`, two cells at a time, which fill a register."""
    gain, bias, addend_gain = _factors(builder, operands, lane)

    def output(cell: int) -> Any:
        value = _scaled(builder, operands.load("sums", GROUP, cell * GROUP), gain, bias)
        if not adds:
            return value
        addend = operands.load("addends", GROUP, operands.item("cells", CELLS + cell), lane)
        return builder.fadd(value, builder.fmul(builder.uitofp(addend, _REALS), addend_gain))

    for pair in batched(range(CELLS), 2, strict=True):
        both = _as_bytes(builder, joined(builder, [output(cell) for cell in pair]))
        for first, cell in zip((0, GROUP), pair, strict=True):
            own = shuffled(builder, both, range(first, first + GROUP))
            operands.store(own, "out", operands.item("cells", 2 * CELLS + cell), lane)


@intrinsic
def fill_own_channels(
    _: Any, weights: Any, factors: Any, lane: Any, pairs: Any, source: Any, zero: Any, out: Any, place: Any
) -> Any:
    """GROUP depthwise filters from `lane`, at one cell. `pairs` are places in `weights` and in `source`."""

    def emit(builder: Any, operands: _Operands) -> None:
        first, total = operands["lane"], cgutils.alloca_once_value(builder, _SHORTS(0))
        with cgutils.for_range_slice(builder, _WHOLE(0), operands.size("pairs"), _WHOLE(2)) as (pair, _):
            weight = builder.sext(
                operands.load("weights", GROUP, operands.item("pairs", pair), first), _SHORTS
            )
            value = builder.zext(
                operands.load("source", GROUP, operands.item("pairs", pair, 1), first), _SHORTS
            )
            product = builder.mul(builder.sub(value, repeated(builder, operands["zero"], GROUP)), weight)
            builder.store(builder.add(builder.load(total), product), total)
        value = _scaled(builder, builder.load(total), *_factors(builder, operands, first)[:2])
        operands.store(_as_bytes(builder, value), "out", operands["place"], first)

    return _operation(
        emit,
        weights=weights,
        factors=factors,
        lane=types.int64,
        pairs=pairs,
        source=source,
        zero=types.int16,
        out=out,
        place=types.int64,
    )


def _factors(builder: Any, operands: _Operands, lane: Any) -> list[Any]:
    """The gains, the biases and the addends' gains of the GROUP filters from `lane`."""
    return [operands.load("factors", GROUP, builder.mul(lane, _WHOLE(3)), row * GROUP) for row in range(3)]


def _scaled(builder: Any, sums: Any, gain: Any, bias: Any) -> Any:
    return builder.fadd(builder.fmul(builder.sitofp(sums, _REALS), gain), bias)


def _as_bytes(builder: Any, value: Any) -> Any:
    """Floats, cut to 0–FULL."""
    for comparison, limit in (">", value.type(-1.0)), ("<", value.type(float(FULL))):
        value = builder.select(builder.fcmp_ordered(comparison, value, limit), value, limit)
    value = builder.fptosi(value, ir.VectorType(ir.IntType(32), value.type.count))
    for comparison, limit in (">", value.type(0)), ("<", value.type(255)):  # as packing does at no cost
        value = builder.select(builder.icmp_signed(comparison, value, limit), value, limit)
    return builder.trunc(value, ir.VectorType(ir.IntType(8), value.type.count))
