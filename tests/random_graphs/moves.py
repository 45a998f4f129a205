"""What a graph is made of. A move takes the builder `g` and a value, and adds a line or a few."""

import torch

FLOAT_MOVES, INTEGER_MOVES, LARGE_BLOCKS = [], [], []


def move(floats=0, integers=0):
    """How often it is picked for each kind of value."""

    def register(function):
        FLOAT_MOVES.extend([function] * floats)
        INTEGER_MOVES.extend([function] * integers)
        return function

    return register


def large(function):
    LARGE_BLOCKS.append(function)
    return function


def _resized(shape, axis, extent):
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _broadcastable(g, shape):
    if shape and g.chance(0.4):
        axis = g.randrange(len(shape))
        return (shape[axis],) + (1,) * (len(shape) - axis - 1)
    return tuple(n if g.chance(0.75) else 1 for n in shape)[g.one(0, 0, 0, 1, 2) :]


@move(7, 2)
def reshape(g, x):
    axis = g.axis(x) if x.rank else 0
    if x.rank and g.chance(0.35):
        return g(f"{x}.unflatten({axis}, {g.factors(x.shape[axis], 2)})")
    anew = f"reshape({g.factors(x.size, g.randint(1, 6))})"
    return g(f"{x}.{g.one(anew, anew, f'flatten({axis}, {axis + 1})', f'flatten({axis})', 'squeeze()')}")


@move(8, 2)
def permute(g, x):
    return g(f"{x}.permute({g.sample(range(x.rank), x.rank)})")


@move(8, 2)
def cut(g, x):
    axis = g.axis(x)
    start, stop = sorted(g.sample(range(x.shape[axis] + 1), 2))
    index = g.one(f"{start}:{stop}", f"{start}:{stop}", f":{stop}", f"{start}::{g.randint(2, 4)}", start, -1)
    return g(f"{x}[{':, ' * axis}{index}]")


@move(3, 1)
def split_and_join(g, x):
    axis = g.axis(x)
    count = g.choice([n for n in (2, 3, 4) if x.shape[axis] % n == 0])
    parts = [g(f"{x}.chunk({count}, {axis})[{n}]") for n in g.sample(range(count), g.randint(2, count))]
    parts = [pointwise(g, part) if x.is_float and g.chance(0.4) else part for part in parts]
    return g(g.one(f"{parts[0]} * {parts[1]}", f"{parts[0]} + {parts[1]}", f"torch.cat({parts}, {g.axis(x)})"))


@move(6, 2)
def concatenate(g, x):
    axis = g.axis(x)
    shapes = [g.one(x.shape, _resized(x.shape, axis, g.randint(1, 8))) for _ in range(g.one(1, 1, 2))]
    parts = [x, *(g.weight(*s) if x.is_float and g.chance(0.15) else g.partner(x, s) for s in shapes)]
    g.shuffle(parts)
    joins = ["cat", "stack"] if set(shapes) == {x.shape} else ["cat"]
    return g(f"torch.{g.choice(joins)}([{', '.join(map(str, parts))}], {axis})")


@move(5, 1)
def pad(g, x):
    amounts = tuple(g.one(0, 0, 1, 1, 2, 3, -1) for _ in range(2 * g.randint(1, min(x.rank, 3))))
    modes = ["'reflect'", "'replicate'", "'circular'", "value=1.5", "value=-40.0"] if x.is_float else ["value=1"]
    how = g.choice(["value=0"] * 5 + modes)
    return g(f"F.pad({x}, {amounts if 'value' in how else tuple(map(abs, amounts))}, {how})")


@move(5, 2)
def rearrange(g, x):
    axis = g.axis(x)
    n = x.shape[axis]
    forms = (
        f"{x}.flip({axis})",
        f"{x}.roll({g.randint(-3, 3)}, {axis})",
        f"{x}.repeat({_resized((1,) * x.rank, axis, g.randint(2, 3))})",
        f"{x}.repeat_interleave({g.randint(2, 3)}, {axis})",
        f"{x}.unsqueeze({axis}).expand({(*x.shape[:axis], g.randint(1, 4), *x.shape[axis:])})",
        f"{x}.index_select({axis}, ints({g.randrange(100)}, ({g.extent()},), 0, {n - 1}))",
        f"{x}.unfold({axis}, {g.randint(1, min(n, 3))}, {g.randint(1, 3)})",
        f"{x}.{g.one('tril', 'triu')}({g.randint(-1, 1)})",
        f"F.{g.one('pixel_shuffle', 'pixel_unshuffle', 'channel_shuffle')}({x}, 2)",
    )
    return g(g.choice(forms))


@move(14)
def convolve(g, x):
    axes = g.one(1, 1, 2, 2, 2, 2, 2, 2, 3) if x.rank not in (3, 4) or g.chance(0.15) else x.rank - 2
    x = g.with_rank(x, axes + 2)
    x = pad(g, x) if g.chance(0.15) else x
    channels, is_plain = x.shape[1], g.chance(0.25)
    groups = g.one(1, 1, 1, channels, g.factors(channels, 2)[0])
    outputs = groups * (g.extent() if groups == 1 else g.one(1, 1, 1, 2, 3))
    kernel = tuple(1 if is_plain else g.one(1, 2, 3, 3, 3, 4, 5, 7, n) for n in x.shape[2:])
    stride = tuple(1 if is_plain else g.one(1, 1, 1, 1, 2, 2, 3, 4, 5, 6, k) for k in kernel)
    dilation = tuple(g.one(1, 1, 1, 1, 1, 2, 3, 4) for _ in kernel)
    padding = tuple(
        g.one(0, 0, k // 2, k // 2 * d, (k - 1) * d, k * (k > 1)) for k, d in zip(kernel, dilation, strict=True)
    )
    if g.chance(0.15):
        weight, extra = g.weight(channels, outputs // groups, *kernel), tuple(g.randrange(s) for s in stride)
        settings = f"{stride}, {padding}, {extra}, {groups}, {dilation}"
        return g(f"F.conv_transpose{axes}d({x}, {weight}, {g.bias(outputs)}, {settings})")
    weight = g.weight(outputs, channels // groups, *kernel)
    return g(f"F.conv{axes}d({x}, {weight}, {g.bias(outputs)}, {stride}, {padding}, {dilation}, {groups})")


@move(6)
def linear(g, x):
    count = g.extent()
    return g(f"F.linear({x}, {g.weight(count, x.shape[-1])}, {g.bias(count)})")


@move(3)
def matmul(g, x):
    is_left = g.chance(0.7)
    batch = _broadcastable(g, x.shape[:-2]) if g.chance(0.3) else x.shape[:-2]
    shape = (*batch, x.shape[-1], g.extent()) if is_left else (*batch, g.extent(), x.shape[-2])
    y = g.weight(*shape) if g.chance(0.3) else g.partner(x, shape)
    return g(f"{x} @ {y}" if is_left else f"{y} @ {x}")


@move(3)
def attend(g, x):
    x = g.with_rank(x, 3)
    (batch, tokens, width), heads, depth = x.shape, g.randint(1, 3), g.one(1, 2, 3, 4, 8)
    if tokens > 17:
        raise ValueError("Ethos-U55 would take an operator for each token")
    joint = g(f"F.linear({x}, {g.weight(3 * heads * depth, width, style='normal')}, {g.bias(3 * heads * depth)})")
    joint = g(f"{joint}.reshape({batch}, {tokens}, 3, {heads}, {depth}).permute(2, 0, 3, 1, 4)")
    q, k, v = (g(f"{joint}[{n}]") for n in range(3))
    scores = g(f"{q} @ {k}.mT * {depth**-0.5:.3}")
    if g.chance(0.4):  # the oracle reckons with the rounding of the scores only if they are a value of the graph
        y = g(f"F.scaled_dot_product_attention({q}, {k}, {v}, is_causal={g.chance(0.5)})")
    else:
        mask = f"{g.weight(tokens, tokens, style='mask')}.triu(1)"
        scores = g.one(scores, f"{scores}.masked_fill({mask}, -inf)", f"({scores} + {g.weight(heads, 1, tokens)})")
        y = g(f"{g(f'{scores}.softmax(-1)')} @ {v}")
    return g(f"{y}.transpose(1, 2).flatten(2)")


@move(7)
def pool(g, x):
    axes = x.rank - 2 if x.rank in (3, 4, 5) else 2
    x, kind = g.with_rank(x, axes + 2), g.one("max", "avg")
    x = pad(g, x) if g.chance(0.15) else x
    if g.chance(0.25):
        return g(f"F.adaptive_{kind}_pool{axes}d({x}, {tuple(g.one(1, 1, 2, 3, n) for n in x.shape[2:])})")
    kernel = tuple(g.one(1, 2, 2, 3, 3, 4, 6, 9, n) for n in x.shape[2:])
    stride, padding = tuple(g.one(1, 2, 3, 4, 6, k, k) for k in kernel), tuple(g.one(0, 0, k // 2) for k in kernel)
    extra = f"dilation={g.one(1, 1, 1, 2)}" if kind == "max" else f"count_include_pad={g.chance(0.5)}"
    return g(f"F.{kind}_pool{axes}d({x}, {kernel}, {stride}, {padding}, ceil_mode={g.chance(0.3)}, {extra})")


@move(2)
def resize(g, x):
    x = g.with_rank(x, 4)
    size = g.one(f"scale_factor={g.one(2, 2, 3, 4, 0.5, (1, 2))}", f"size={(g.extent(), g.extent())}")
    mode = g.one("'nearest'", "'nearest-exact'", "'bilinear'", "'bilinear'", "'bilinear', align_corners=True")
    return g(f"F.interpolate({x}, {size}, mode={mode})")


@move(6)
def normalize(g, x):
    channels, last = x.shape[1], x.shape[-g.one(1, 1, 2) :]
    statistics = f"{g.weight(channels)}, {g.weight(channels, style='positive')}"
    forms = (
        *[f"F.batch_norm({x}, {statistics}, {g.weight(channels)}, {g.bias(channels)})"] * 3,
        f"F.layer_norm({x}, {last}, {g.weight(*last)}, {g.weight(*last)})",
        f"F.layer_norm({x}, {last})",
        f"F.rms_norm({x}, {last}, {g.weight(*last)}, 1e-5)",
        f"F.group_norm({x}, {g.factors(channels, 2)[0]}, {g.weight(channels)}, {g.weight(channels)})",
        f"F.instance_norm({x})",
        f"F.normalize({x}, dim={g.axis(x)})",
    )
    return g(g.choice(forms))


@move(2)
def softmax(g, x):
    return g(f"{x}.{g.one('softmax', 'softmax', 'log_softmax')}({g.axis(x)})")


@move(5, 2)
def reduce(g, x):
    axes, keep = sorted(g.sample(range(x.rank), g.randint(1, min(x.rank, 3)))), g.chance(0.5)
    if g.chance(0.2):
        return g(f"{x}.{g.one('argmax', 'argmin', 'cumsum')}({axes[0]})")
    kinds = ("sum", "mean", "mean", "amax", "amin") if x.is_float else ("sum", "amax", "amin", "any", "all")
    return g(f"{x}.{g.choice(kinds)}({axes}, keepdim={keep})")


@move(10)
def pointwise(g, x):
    layers = ("relu", "relu", "relu", "relu6", "gelu", "silu", "hardswish", "hardsigmoid", "leaky_relu", "elu")
    methods = ("sigmoid()", "tanh()", "abs()", "neg()", "square()", "clamp(-0.5, 1)", "clamp(min=0.5)", "clamp(max=-1)")
    forms = (
        *(f"F.{name}({x})" for name in layers),
        *(f"{x}.{method}" for method in methods),
        f"torch.where({x} > 0, {x}, 0.1 * {x})",
        f"{x}.clamp(-3, 3).exp()",
        f"({x}.abs() + 1).{g.one('log', 'sqrt', 'rsqrt', 'reciprocal')}()",
        *(f"{x} {sign} {g.one(2, 0.5, -3, 1, 1e-3, 100)}" for sign in "**/+-"),
        f"{g.one(0, 1)} {g.one('-', '*')} {x}",
        f"{x}.double().float()",
    )
    return g(g.choice(forms))


@move(12)
def combine(g, x):
    shape = x.shape if g.chance(0.4) else _broadcastable(g, x.shape)
    y = g.weight(*shape) if g.chance(0.5) else g.partner(x, shape)
    a, b = g.sample([x, y], 2)
    forms = (
        *[f"{a} + {b}", f"{a} * {b}"] * 4,
        *[f"{a} - {b}"] * 2,
        f"torch.{g.one('maximum', 'minimum')}({a}, {b})",
        f"torch.where({g.weight(*shape, style='mask')}, {a}, {b})",
        f"{x} / {g.weight(*shape, style='positive')}",
    )
    return g(g.choice(forms))


@move(2)
def gate(g, x):
    summary = g(f"{x}.{g.one('mean', 'amax')}({g.sample(range(x.rank), g.randint(1, 2))}, keepdim=True)")
    return g(f"{x} {g.one('*', '-', '+')} {pointwise(g, summary)}")


@move(1, 3)
def compare(g, x):
    y = g.one(0, 1, g.partner(x, _broadcastable(g, x.shape)))
    mask = g(f"{x} {g.one('<', '>', '<=', '>=') if x.is_float else g.one('<', '>=', '==', '!=')} {y}")
    return g.one(mask, g(f"torch.where({mask}, {x}, {g.partner(x, x.shape)})"), g(f"{x}.masked_fill({mask}, 1)"))


@move(integers=8)
def integer_arithmetic(g, x):
    dtype = x.dtype if g.chance(0.8) else g.one(torch.int8, torch.uint8, torch.int16, torch.int32)
    shape = _broadcastable(g, x.shape)
    constant = f"ints({g.randrange(100)}, {shape}, 1, {g.one(3, 100)}, {dtype})"
    y = g.one(constant, g.partner(x, shape), g.input(shape, dtype), g.one(1, 2, 7, 100))
    divisor = g.one(1, 2, 3, 7, 64, 100, constant, *((-1, -5) if x.dtype.is_signed else ()))
    forms = (
        *(f"{x} {sign} {y}" for sign in "++--**&|^"),
        *(f"{x} {sign} {divisor}" for sign in ("//", "%")),
        f"{x}.div({divisor}, rounding_mode='trunc')",
        f"{x}{'.int()' * (x.dtype == torch.bool)} {g.one('<<', '>>')} {g.randint(0, 7)}",
        f"torch.{g.one('maximum', 'minimum')}({x}, {y})",
        f"{x}.{g.one('abs()', 'neg()', 'bitwise_not()', 'clamp(1, 50)', 'sign()')}",
    )
    return g(g.choice(forms))


@move(integers=4)
def cast(g, x):
    return g(f"{x}.{g.one('float', 'float', 'float', 'char', 'byte', 'short', 'int', 'long', 'bool')}()")


@move(integers=1)
def look_up(g, x):
    rows = g.extent()
    index = g(f"{x}.int().clamp(0, {rows - 1})")
    return g(f"F.embedding({index}, {g.weight(rows, g.randint(1, 8))})")


# These pass the sizes at which the compiler picks another form.


@large
def skip_connection(g):
    parts = [g.input((1, channels, 53, 53)) for channels in (8, 16)]
    return g(f"F.conv2d({g(f'torch.cat({parts}, 1)')}, {g.weight(2, 24, 3, 3)}, {g.bias(2)}, {g.one(1, 3)}, 1)")


@large
def feed_forward(g):
    width = g.one(400, 431, 520)
    x = g(f"F.linear({g.input((1, 127, 5))}, {g.weight(width, 5)}, {g.bias(width)})")
    return g(f"F.linear({pointwise(g, x)}, {g.weight(3, width)}, {g.bias(3)})")


@large
def long_axis(g):
    shape = g.sample([g.one(4097, 4099, 8192, 16411, 66000), g.one(1, 2)], 2)
    return g(f"{g.input(tuple(shape))}.{g.one('sum', 'mean', 'amax', 'argmax')}({shape.index(max(shape))})")


@large
def long_window(g):
    kernel = tuple(g.sample([g.one(65, 129, 257, 300), g.one(1, 2)], 2))
    x = g.input((1, 2, kernel[0] + g.randint(0, 5), kernel[1] + g.randint(0, 5)))
    settings = f"{g.randint(1, 4)}, {tuple(g.one(0, k // 2) for k in kernel)}"
    pooled = f"F.{g.one('max', 'avg')}_pool2d({x}, {kernel}, {settings})"
    return g(g.one(pooled, f"F.conv2d({x}, {g.weight(3, 2, *kernel)}, {g.bias(3)}, {settings})"))


@large
def stem(g):
    channels, kernel = g.randint(1, 4), g.one(3, 4, 5, 7)
    x = g.input((1, channels, g.randint(12, 21), g.randint(12, 21)))
    return g(f"F.conv2d({x}, {g.weight(32, channels, kernel, kernel)}, {g.bias(32)}, 2, {g.randint(0, 3)})")
