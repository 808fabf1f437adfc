"""The numba type of lanes, and the pieces of LLVM code that its operations share."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16
INDEX = ir.IntType(32)

type Lanes = Any
"""Lanes in annotations. They exist only inside kernels."""
type Triple = tuple[Lanes, Lanes, Lanes]


class LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def operation(definition: Callable[..., Any], literal: bool = False) -> Callable[..., Any]:
    """Make a function for kernels from one that gives its numba signature and writes its code.

    That takes numba's typing context and then the types of the arguments.
    """
    return intrinsic(prefer_literal=literal)(definition)


def order(places: Sequence[int]) -> ir.Constant:
    return ir.VectorType(INDEX, len(places))(list(places))


def repeated(builder: Any, value: ir.Value, count: int = WIDTH) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, 1)(None), value, INDEX(0))
    return builder.shuffle_vector(first, first, order([0] * count))


def call(builder: Any, name: str, vector: ir.Type, result: ir.Type, *values: ir.Value) -> ir.Value:
    """Call one of LLVM's own functions. The braces in its ``name`` stand for the ``vector`` type."""
    name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def converted(context: Any, builder: Any, vector: ir.Value, old: Any, new: Any) -> ir.Value:
    """Convert from one numba dtype to another, as C would."""
    wider = new.bitwidth > old.bitwidth
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        how = "fpext" if wider else "fptrunc"
    elif isinstance(old, types.Float):
        how = "fptosi" if new.signed else "fptoui"
    elif isinstance(new, types.Float):
        how = "sitofp" if old.signed else "uitofp"
    else:
        how = ("sext" if old.signed else "zext") if wider else "trunc"
    return getattr(builder, how)(vector, context.get_value_type(LanesType(new)))
