"""A seeded few of PyTorch's samples for each operator and module, as models with inputs."""

import random
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from unittest import mock

import torch
from torch.testing._internal import common_methods_invocations
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

SAMPLES = 3  # for each operator
DRAWS = 6  # of each sample's values
LARGEST = 20_000  # entries in a sample's tensors
_FIRST = 200  # samples to choose from

# Other names for an operator, beside those that OpInfo declares and those that `_is_alias` sees in the spelling.
_ALIASES = {
    *("H", "mH", "alias_copy", "true_divide", "unsafe_chunk", "unsafe_split", "special.polygamma", "trapz"),
    *("native_layer_norm", "native_group_norm", "native_batch_norm", "_native_batch_norm_legit", "grid_sampler_2d"),
    *("constant_pad_nd", "linalg.diagonal", "linalg.cross", "view", "view_as", "broadcast_to", "vdot", "float_power"),
    *("nn.functional.upsample_bilinear", "nn.functional.upsample_nearest", "clamp_max", "clamp_min", "sgn", "inverse"),
    *("bfloat16", "bool", "byte", "char", "double", "float", "half", "int", "long", "short", "pinverse"),
    *("conj", "conj_physical", "resolve_conj", "resolve_neg", "real", "positive", "contiguous"),  # `clone`, on reals
}
# After the first, the tensors of these are a layer's weights, which a deployed model holds as constants.
_LAYERS = ("conv", "linear", "prelu", "batch_norm", "instance_norm", "layer_norm", "group_norm", "rms_norm")


class Call(torch.nn.Module):
    """One sample: a function or module, with all its arguments fixed but for some tensors."""

    def __init__(self, function, arguments, only_first):
        super().__init__()
        self.function = function
        self.leaves, self.spec = tree_flatten(arguments)
        self.places = [place for place, leaf in enumerate(self.leaves) if isinstance(leaf, torch.Tensor)]
        self.places = self.places[:1] if only_first else self.places

    def inputs_from(self, arguments):
        leaves = tree_leaves(arguments)
        return [leaves[place].detach().clone(memory_format=torch.contiguous_format) for place in self.places]

    def forward(self, *inputs):
        given = dict(zip(self.places, inputs, strict=True))
        args, kwargs = tree_unflatten([given.get(place, leaf) for place, leaf in enumerate(self.leaves)], self.spec)
        return [leaf for leaf in tree_leaves(self.function(*args, **kwargs)) if isinstance(leaf, torch.Tensor)]


@dataclass
class Sample:
    number: int  # its place among PyTorch's samples
    call: Call
    draws: list[list[torch.Tensor]]


class Together(torch.nn.Module):
    """Several samples side by side, so that one compile serves them all."""

    def __init__(self, samples):
        super().__init__()
        self.calls = torch.nn.ModuleList(sample.call for sample in samples)
        self.numbers = [sample.number for sample in samples]
        self.draws = [sum(map(tuple, draw), ()) for draw in zip(*(sample.draws for sample in samples), strict=True)]

    def forward(self, *inputs):
        rest = iter(inputs)
        return [output for call in self.calls for output in call(*islice(rest, len(call.places)))]


def _is_alias(name, names, declared):
    reflected, in_place = name.startswith("__r"), name.endswith("_") and not name.endswith("__")
    copying = name.endswith("_copy") and name != "index_copy" and name.removesuffix("_copy") in names
    return name in declared | _ALIASES or reflected or in_place or copying or name.startswith("nn.Lazy")


@cache
def entries():
    """OpInfo and ModuleInfo entries by name, without aliases, in-place variants and uninitialized results."""
    names = {info.name for info in op_db}
    declared = {alias.name for info in op_db for alias in info.aliases} - names
    found = {info.full_name: info for info in op_db} | {info.name: info for info in module_db}
    return {k: v for k, v in found.items() if not _is_alias(v.name, names, declared) and "empty" not in v.name}


def is_module(name):
    return hasattr(entries()[name], "module_cls")


def _operator_calls(info):
    supported = info.supported_dtypes("cpu")
    for dtype in [dtype for dtype in (torch.float32, torch.int32, torch.int64, torch.bool) if dtype in supported][:1]:
        for sample in info.sample_inputs("cpu", dtype, set_seed=False):
            if not sample.kwargs.get("training"):
                yield (lambda: partial(_unseeded, info.op)), ((sample.input, *sample.args), sample.kwargs)


def _unseeded(function, *args, **kwargs):
    """OpInfo reseeds around calls that may draw random numbers, which would hide that they do."""
    with mock.patch.object(common_methods_invocations, "wrapper_set_seed", lambda op, *a, **k: op(*a, **k)):
        return function(*args, **kwargs)


def _module_calls(info):
    def build(given):
        return info.module_cls(*given.args, **given.kwargs).eval()

    for sample in info.module_inputs_func(info, device="cpu", dtype=torch.float32, requires_grad=False, training=False):
        yield partial(build, sample.constructor_input), (sample.forward_input.args, sample.forward_input.kwargs)


def run(model, inputs):
    with torch.no_grad():
        return [output.clone() for output in model(*(x.clone() for x in inputs))]


def _types(tensors):
    return [(x.shape, x.dtype) for x in tensors]


def _sample(name, number, build, draws):
    """None if the sample has no tensors in or out, or no one right answer."""
    is_layer = name.startswith("nn.functional.") and any(word in name.split(".")[2] for word in _LAYERS)
    call = Call(build(), draws[0], only_first=is_layer and not name.endswith(".bilinear"))
    first = call.inputs_from(draws[0])
    results = run(call, first)
    for _ in range(3):
        torch.testing.assert_close(run(call, first), results, rtol=0, atol=0, equal_nan=True)
    if not first or not results or sum(x.numel() for x in first + results) > LARGEST:
        return None
    usable = []
    for arguments in draws:
        with suppress(Exception):  # the sample's other arguments can be random too, and so not suit this draw
            if _types(inputs := call.inputs_from(arguments)) == _types(first):
                run(call, inputs)
                usable.append(inputs)
    return Sample(number, call, (usable * DRAWS)[:DRAWS])


def samples_of(name):
    """All but one have an input with several entries, if there are such: many samples are scalars or empty."""
    generate, seed, draws = _module_calls if is_module(name) else _operator_calls, zlib.crc32(name.encode()), []
    with warnings.catch_warnings(action="ignore"):
        for draw in range(DRAWS):
            torch.manual_seed(seed + draw)
            random.seed(seed + draw)
            draws.append(list(islice(generate(entries()[name]), _FIRST)))
        rows = list(enumerate(zip(*draws, strict=False)))
        random.Random(seed).shuffle(rows)
        chosen, small = [], []
        for number, row in rows:
            with suppress(Exception):  # PyTorch itself cannot run it, or gives random results
                if sample := _sample(name, number, row[0][0], [arguments for _, arguments in row]):
                    sizes = [x.numel() for x in sample.draws[0]]
                    (chosen if min(sizes) and max(sizes) > 1 else small).append(sample)
            if len(chosen) >= SAMPLES - bool(small):
                break
    return (chosen + small)[:SAMPLES]
