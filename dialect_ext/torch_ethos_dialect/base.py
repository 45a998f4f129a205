"""What every `npu` operator shares: fields declared as Python types, a builder that infers the result, a verifier."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple

from torch_mlir import ir
from torch_mlir.dialects import ext

from torch_ethos_dialect.types import Element, Ints, Value, element, shape, tensor_type

# While a rewrite rule runs, the operators that it has built.
built: ContextVar[list[ir.OpView] | None] = ContextVar("built", default=None)


class Npu(ext.Dialect, name="npu"):
    pass


class Codec(NamedTuple):
    constraint: Any
    encode: Callable[[Any], ir.Attribute]
    decode: Callable[[ir.Attribute], Any]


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
    __annotations__ = {}  # noqa: RUF012  (the two above are no fields)

    def __init_subclass__(cls, name: str | None = None) -> None:
        declared = dict(cls.__dict__.get("__annotations__", {}))
        cls.codecs = cls.codecs | {key: CODECS[kind] for key, kind in declared.items() if kind in CODECS}
        others = {Value: TENSOR, Sequence[Value]: Sequence[TENSOR], ir.Region: ir.Region}  # type: ignore[valid-type]
        cls.__annotations__ = {key: others.get(kind) or CODECS[kind].constraint for key, kind in declared.items()}
        if name and cls.result_count != 0:
            result = ext.Result[ir.RankedTensorType]
            cls.__annotations__["output"] = result if cls.result_count else Sequence[result]  # type: ignore[valid-type]
        super().__init_subclass__(name=name, traits=[ir.IsTerminatorTrait] if cls.result_count == 0 else [ext.Pure])
        for key, codec in cls.codecs.items():
            setattr(cls, key, property(lambda op, key=key, decode=codec.decode: decode(op.attributes[key])))
        for key in (key for key, kind in declared.items() if kind == Sequence[Value]):
            setattr(cls, key, property(lambda op: list(op.operands)))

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

    @staticmethod
    def verify_invariants(operation: ir.Operation) -> bool:
        op = operation.opview
        try:
            expected = op.infer(*map(shape, op.operands), **op.settings)
            if expected is not None and expected != shape(op.result):
                raise ValueError(f"its result should have the shape {list(expected)}")
        except (ValueError, TypeError, IndexError) as error:
            op.location.emit_error(f"'{op.name}' is malformed: {error}")
            return False
        return True


def new_context() -> ir.Context:
    """A context with the dialect loaded. It keeps every constant ever made in it, so use one for each compile."""
    context = ir.Context()
    context.enable_multithreading(False)
    with context, ir.Location.unknown():
        from torch_mlir.dialects import torch as torch_dialect

        torch_dialect.register_dialect(context)
        Npu.load()
    return context
