"""What every `npu` operator shares: fields declared as Python types, a builder that infers the result, a verifier."""

import inspect
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple

from torch_mlir import ir
from torch_mlir.dialects import ext
from torch_mlir.dialects._ods_common import _cext

from torch_ethos_dialect.types import Element, Ints, Value, element, shape, tensor_type

# While a rewrite rule runs, the operators that it has built.
built: ContextVar[list[ir.OpView] | None] = ContextVar("built", default=None)


class Npu(ext.Dialect, name="npu"):  # type: ignore[call-arg]
    pass


# IRDL gives all entries of a variadic operand one type. The operators that mix types in theirs therefore stay
# unregistered, under this prefix, and `verify_variadic` checks them.
VARIADIC_PREFIX = "npux."
_variadic: dict[str, type] = {}

# Each time that MLIR wraps an operator, it tries to import its dialect's module, until that once succeeds.
sys.modules["torch_mlir.dialects.npu"] = sys.modules["torch_mlir.dialects.npux"] = sys.modules[__name__]


class Codec(NamedTuple):
    constraint: Any
    encode: Callable[[Any], ir.Attribute]
    decode: Callable[[ir.Attribute], Any]

    def reader(self, key: str) -> property:
        decode = self.decode
        return property(lambda op: decode(op.attributes[key]))


CODECS: dict[Any, Codec] = {
    int: Codec(ir.IntegerAttr, lambda v: ir.IntegerAttr.get(ir.IntegerType.get_signless(64), v), lambda a: a.value),
    float: Codec(ir.FloatAttr, lambda v: ir.FloatAttr.get(ir.F64Type.get(), v), lambda a: a.value),
    bool: Codec(ir.IntegerAttr, ir.BoolAttr.get, lambda a: a.value),
    str: Codec(ir.StringAttr, ir.StringAttr.get, lambda a: a.value),
    Ints: Codec(Any, ir.DenseI64ArrayAttr.get, tuple),
    ir.Attribute: Codec(Any, lambda a: a, lambda a: a),
}
TENSOR = ext.Operand[ir.RankedTensorType]


def create(name: str, operands: Sequence[Value], types: Sequence[ir.Type], regions: int = 0, **attributes: Any) -> Any:
    """Builds any operator at the current insertion point and location."""
    op = ir.Operation.create(name, list(types), list(operands), attributes, regions=regions).opview
    if (log := built.get()) is not None:
        log.append(op)
    return op


class Op(Npu.Operation):  # type: ignore[name-defined]
    """Annotate operands as `Value` or `Sequence[Value]` and attributes with their Python type, and define `infer`."""

    codecs: ClassVar[dict[str, Codec]] = {}
    result_count: ClassVar[int | None] = 1
    __annotations__ = {}

    def __init_subclass__(cls, name: str | None = None) -> None:
        declared = inspect.get_annotations(cls)
        cls.codecs = cls.codecs | {key: CODECS[kind] for key, kind in declared.items() if kind in CODECS}
        others = {Value: TENSOR, Sequence[Value]: Sequence[TENSOR], ir.Region: ir.Region}  # type: ignore[valid-type]
        cls.__annotations__ = {key: others.get(kind) or CODECS[kind].constraint for key, kind in declared.items()}
        if name and cls.result_count != 0:
            result = ext.Result[ir.RankedTensorType]
            cls.__annotations__["output"] = result if cls.result_count else Sequence[result]  # type: ignore[valid-type]
        super().__init_subclass__(name=name, traits=[ir.IsTerminatorTrait] if cls.result_count == 0 else [ext.Pure])
        for key, codec in cls.codecs.items():
            setattr(cls, key, codec.reader(key))
        for key in (key for key, kind in declared.items() if kind == Sequence[Value]):
            setattr(cls, key, property(lambda op: list(op.operands)))
            Npu.operations.remove(cls)
            cls.OPERATION_NAME = f"{VARIADIC_PREFIX}{name}"
            _variadic[cls.OPERATION_NAME] = _cext.register_operation(Npu)(cls)

    @staticmethod
    def infer(*shapes: Any, **attributes: Any) -> Ints | None:
        """The result's shape, or None where the builder must be told it. Raises ValueError for bad operands."""
        return None

    @classmethod
    def of(cls, *operands: Value, to: Element | None = None, dims: Ints | None = None, **attributes: Any) -> Value:
        """Builds the operator. Its element type is `to`, or else that of its first operand."""
        dims = cls.infer(*map(shape, operands), **attributes) if dims is None else dims
        assert dims is not None
        return cls.with_types(operands, [tensor_type(dims, to or element(operands[0]))], **attributes).result

    @classmethod
    def with_types(cls, operands: Sequence[Value], types: Sequence[ir.Type], **attributes: Any) -> Any:
        encoded = {key: codec.encode(attributes[key]) for key, codec in cls.codecs.items()}
        return create(cls.OPERATION_NAME, operands, types, cls._ODS_REGIONS[0], **encoded)

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.codecs}

    def like(self, *operands: Value, to: Element | None = None, **changes: Any) -> Value:
        """The same operator on other operands, with some attributes changed."""
        return self.of(*operands, to=to or element(self.result), **self.settings | changes)

    def fault(self) -> str | None:
        try:
            expected = self.infer(*map(shape, self.operands), **self.settings)
            if expected is not None and expected != shape(self.result):
                raise ValueError(f"its result should have the shape {list(expected)}")
        except (ValueError, TypeError, LookupError) as error:
            return f"'{self.name}' is malformed: {error}"
        return None

    @staticmethod
    def verify_invariants(operation: ir.Operation) -> bool:
        if fault := operation.opview.fault():
            operation.location.emit_error(fault)
        return not fault


class OpError(Exception):
    """A fault in the user's program, at one operator."""

    def __init__(self, message: str, location: ir.Location) -> None:
        super().__init__(message)
        self.location = location


def verify_variadic(module: ir.Operation) -> None:
    """The context allows unregistered operators for their sake, so this also rejects any others."""
    for op in ir.get_ops_of_type(module):
        if (name := op.operation.name) in _variadic and (fault := op.fault()):
            raise OpError(fault, op.location)
        if type(op) is ir.OpView and not module.context.is_registered_operation(name):
            raise OpError(f"'{name}' is no known operator", op.location)


def new_context() -> ir.Context:
    """A context with the dialect loaded. It keeps every constant ever made in it, so use one for each compile."""
    context = ir.Context()
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    with context, ir.Location.unknown():
        from torch_mlir.dialects import torch as torch_dialect

        torch_dialect.register_dialect(context)
        Npu.load()
        Npu._mlir_module = None  # it would keep this context, and so the weights, until the next compile
    return context
