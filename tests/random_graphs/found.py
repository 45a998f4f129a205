"""Graphs on which `scripts/fuzz` found a fault: the graph, the target and the precision."""

from helpers import U55, U85

FOUND = {
    "a pad that crops all of its input": (
        "x = given(1, (4, 1, 2), -2, 2); y = F.pad(x, (2, 0, 2, -1), value=1.5); z = y * x[..., :1]; return y, z",
        U85,
        "int8",
    ),
    "readers that follow one another's shapes forever": (
        "v0 = given(6, (1, 2, 1, 8), -2, 2); v1 = v0.repeat_interleave(2, 0); v2 = v1.reshape((2, 8, 2)); "
        "v3 = F.linear(v2, w(52, (24, 2)), None); v4 = v3.reshape(2, 8, 3, 2, 4).permute(2, 0, 3, 1, 4); "
        "v5 = F.scaled_dot_product_attention(v4[0], v4[1], v4[2]); v6 = v5.transpose(1, 2).flatten(2); "
        "v7 = F.conv_transpose1d(v6, w(69, (8, 8, 1), 'dead'), w(69, (8,)), 1, 0, 0, 1, 2); "
        "v8 = v7.amax([0, 2], keepdim=True); v9 = v8.double().float(); v10 = v7 - v9; v11 = v10.sigmoid(); "
        "v12 = v11.softmax(0); v13 = given(32, (2, 8, 8), 100, 101); "
        "v14 = torch.where(w(46, (2, 8, 8), 'mask'), v12, v13); return v14, v7",
        U55,
        "int8",
    ),
    "a layout that is undone forever": (
        "v0 = given(1, (1, 4, 4, 2, 3, 1), -128, 127, torch.int8); v1 = torch.cat([v0, v0], 0); "
        "v2 = given(52, (6, 4, 4, 2, 3, 1), -3, 2, torch.int8); v3 = torch.cat([v2, v1], 0); v4 = v3.any([1, 4, 5]); "
        "return v4",
        U85,
        "int8",
    ),
    "a sum of unlike scales": (
        "a = given(1, (4, 9), -2.3, 2.6); b = given(2, (4, 9), 0, 0.85); c = a + b; d = b - a; return c, d",
        U55,
        "int8",
    ),
    "a softmax of huge scores": (
        "x = given(1, (2, 2, 6, 6), -1.9e9, 2.81e9); y = x.softmax(-1); return y",
        U85,
        "int16",
    ),
    "a huge sum into a narrow clamp": (
        "v0 = given(76, (7, 1, 9, 1), -2, 2); v1 = given(51, (7, 1, 1, 11), -10000.0, 10000.0); v2 = v0 @ v1; "
        "v3 = v2.sum([1, 2], keepdim=False); v4 = v3.clamp(-0.5, 1); v5 = v4[4::2]; v6 = v5.neg(); "
        "v7 = v6.amax([1], keepdim=True); v8 = v7.clamp(-3, 3).exp(); v9 = v6 + v8; v10 = v9.reshape((1, 2, 11)); "
        "v11 = F.pad(v10, (0, 1), 'circular'); "
        "v12 = F.conv1d(v11, w(49, (1, 2, 1)), w(64, (1,)), (1,), (0,), (1,), 1); return v12",
        U85,
        "int8",
    ),
    "a norm over one entry": (
        "v0 = given(69, (16, 8, 7, 1), -2, 2); v1 = v0.tril(1); v2 = F.channel_shuffle(v1, 2); "
        "v3 = F.rms_norm(v2, (1,), w(63, (1,)), 1e-5); return v3",
        U85,
        "int8",
    ),
    "a table that jumps beside zero": (
        "x = given(1, (1, 3, 1, 1), -0.713, -0.0476); y = F.layer_norm(x, (1, 1), w(50, (1, 1)), w(30, (1, 1))); "
        "return y",
        U85,
        "int16",
    ),
    "the bias of a layer that reads zeros": (
        "x = given(1, (1, 3, 2, 3), 0, 0); y = F.conv2d(x, w(43, (2, 3, 1, 1), 'huge'), w(58, (2,))); return y",
        U85,
        "int8",
    ),
    "a tiny tensor beside a choice that is never taken": (
        "v0 = given(5, (16, 12, 2), -0.0001, 0.0001); v1 = v0.chunk(4, 0)[1]; v2 = v0.chunk(4, 0)[2]; "
        "v3 = F.silu(v2); v4 = v1 + v3; v5 = v4.index_select(0, ints(80, (2,), 0, 3)); "
        "v6 = v5.amin([1], keepdim=True); v7 = v6 < 0; v8 = given(66, (2, 1, 2), -2, 2); "
        "v9 = torch.where(v7, v6, v8); v10 = v6.masked_fill(v7, 1); v11 = torch.cat([v9, v10], 2); return v11",
        U85,
        "auto",
    ),
    "a norm across pixels that rounds to zero": (
        "v0 = given(33, (2, 1, 8, 1, 2, 9), 0, 255); v1 = v0 + w(11, (8, 1, 2, 9), 'same'); "
        "v2 = v1.reshape((8, 2, 18)); v3 = F.conv1d(v2, w(75, (13, 2, 7), 'uneven'), None, (2,), (3,), (1,), 1); "
        "v4 = F.normalize(v3, dim=0); return v4",
        U85,
        "int8",
    ),
    "a dilation wider than its image": (
        "x = given(1, (1, 2, 3, 2), -2, 2); y = F.conv2d(x, w(1, (2, 2, 3, 1)), None, 1, (8, 0), (4, 1)); "
        "z = given(2, (1, 3, 5, 3), -2, 2); u = F.conv2d(z, w(4, (3, 1, 3, 2)), None, 2, (8, 0), (4, 1), 3); "
        "return y, u",
        U55,
        "int8",
    ),
    "a slice of a rescaled int32": (
        "a = given(1, (1, 40, 4), -2, 2); b = given(2, (1, 4, 13), -2, 2); x = a @ b; y = x - x.amax(-1, True); "
        "return y",
        U55,
        "int16",
    ),
    "a slice before a convolution of several images": (
        "x = given(5, (3, 2, 2, 17), -2, 2); y = F.conv2d(x, w(47, (32, 2, 3, 3)), None, 3, (1, 0)); "
        "z = given(75, (9, 11, 9), -2, 2); u = F.avg_pool1d(z, 3, 6, 1, count_include_pad=False); return y, u",
        U55,
        "int8",
    ),
    "a clamp far above a shared tensor": (
        "x = given(37, (11, 32), -0.0001, 0.0001); y = F.silu(x); z = x.clamp(min=0.5); return z, y",
        U55,
        "int8",
    ),
    "a constant added to a tensor of zeros": (
        "x = given(69, (1, 5, 4, 4), 3, 3); y = x.log_softmax(0); "
        "z = F.group_norm(y, 5, w(6, (5,), 'uneven'), w(76, (5,))); return z",
        U55,
        "int16",
    ),
    "a broadcast first operand of rank 5": (
        "x = given(27, (1, 1, 3, 4, 6), -3, 2, torch.int16); y = x.masked_fill(x < 1, 1) & 2; return y",
        U55,
        "int8",
    ),
    "a slice before a comparison": (
        "x = given(1, (8, 32, 5, 1), 0.0, 2.0); y = F.avg_pool2d(x, 1, (6, 3))[0::2]; "
        "z = given(21, (32, 1, 1), -2, 2); u = y >= z; return u",
        U55,
        "int8",
    ),
    "even attention to large int16 values": (
        "x = given(1, (3, 8, 2), 0, 0.001); v = given(2, (3, 2, 8), 3, 3); y = x.softmax(-1) @ v; return y",
        U55,
        "int16",
    ),
    "a reduction before a pad": (
        "x = given(23, (16, 4, 16), -2, 2); y = F.pad(x.amax([0, 2]).reshape(2, 1, 2, 1), (2, 0)); return y",
        U55,
        "int16",
    ),
    "a rescaled minimum in a concatenation": (
        "x = given(5, (7, 4), -2, 2); y = given(91, (7, 7), -2, 2); z = torch.cat([x, y @ x], 0); return z",
        U55,
        "int16",
    ),
}
