"""What a rule for your own operator, or a pass of your own, needs. `docs/extending.md` shows one of each."""

from torch_ethos.convert.operands import aligned, weights
from torch_ethos.convert.pointwise import apply
from torch_ethos.convert.registry import Call, converts
from torch_ethos.target import Target
from torch_ethos_dialect import build, ops
from torch_ethos_dialect.graph import has_one_user, is_constant, producer, users
from torch_ethos_dialect.passes import Pass
from torch_ethos_dialect.rewrite import Refusal, Rules, require
from torch_ethos_dialect.types import Value, element, shape

__all__ = [
    "Call",
    "Pass",
    "Refusal",
    "Rules",
    "Target",
    "Value",
    "aligned",
    "apply",
    "build",
    "converts",
    "element",
    "has_one_user",
    "is_constant",
    "ops",
    "producer",
    "require",
    "shape",
    "users",
    "weights",
]
