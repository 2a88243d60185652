"""Integer arithmetic that keeps the width of its first operand, for use inside kernels.

Numba widens every sum and product to 64 bits, which leaves a vector a quarter of the lanes that pixels need.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic


def _keeping_width(instruction: str) -> Any:
    def operation(typing_context: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return getattr(builder, instruction)(
                operands[0], context.cast(builder, operands[1], second, first)
            )

        return first(first, second), emit

    return intrinsic(operation)


add, subtract, multiply, shift_right = map(_keeping_width, ("add", "sub", "mul", "lshr"))


@intrinsic
def high_product(_: Any, first: Any, second: Any) -> Any:
    """The upper 16 bits of the product of two signed 16-bit numbers."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        wide, factor = ir.IntType(32), context.cast(builder, operands[1], second, first)
        product = builder.mul(builder.sext(operands[0], wide), builder.sext(factor, wide))
        return builder.trunc(builder.ashr(product, wide(16)), factor.type)

    return first(first, second), emit
