"""A case for every rule that has steps: its name, who saves the model, the target, and the model.

The model is an expression as in the sweep's listings, where {a|b} stands for each choice.
Its inputs are in tensors.py: `e` holds ties and common thresholds, with both neighbours.
"""

V1, V2, V3, LAST = "1.8.5", "2.6.2", "3.0.0", "3.3.1"
V3_PIR, LAST_PIR = f"{V3}-pir", f"{LAST}-pir"
LITE, TO_ONNX = "paddle-lite@2.10", "paddle2onnx@1.1.0"
V2_ONEDNN, V3_ONEDNN, LAST_ONEDNN = (f"paddle-onednn@{release}" for release in (V2, V3, LAST))

ACTIVATIONS = [
    ("leaky_relu-alpha-above-1", V1, LAST, "L.leaky_relu(e, 3.0)"),
    ("leaky_relu-alpha-above-1", V2, V1, "F.leaky_relu(e, 3.0)"),
    ("elu-alpha-not-positive", V1, LAST, "L.elu(e, {-0.5|0.0})"),
    ("elu-alpha-not-positive", V2, V1, "F.elu(e, -0.5)"),
    ("hard_shrink-negative-threshold", V1, V2, "L.hard_shrink(e, -1.5)"),
    ("hard_shrink-negative-threshold", V2, V1, "F.hardshrink(e, -1.5)"),
    ("hard_shrink-at-threshold", V2, LAST, "F.hardshrink(e, 1.5)"),
    ("hard_shrink-at-threshold", LAST, V2, "F.hardshrink(e, 1.5)"),
    ("hard_shrink-at-threshold", V3_PIR, LAST, "F.hardshrink({e|ed}, 1.5)"),
    ("hard_shrink-at-threshold", LAST_PIR, V3, "F.hardshrink(e, 1.5)"),
    ("hard_swish-parameters", V1, LAST, "L.hard_swish(e, 3.0, 4.0, 1.5)"),
    ("hard_swish-parameters", V2, V1,
     "op('hard_swish', X=e, threshold=3.0, scale=4.0, offset=1.5)"),
    ("relu6-threshold", V1, LAST, "L.relu6(e, 2.5)"),
    ("swish-beta", V1, LAST, "op('swish', X=e, beta={2.0|-0.5})"),
    ("mish-low-threshold", V1, LAST, "op('mish', X=e, threshold={1.5|0.5|0.0|-1.0})"),
    ("thresholded_relu-value", V3, V2, "F.thresholded_relu(e, 1.5, 7.0)"),
    ("round-ties", V1, V2, "L.round(L.reshape(e, [-1])[:176])"),
    ("round-ties", V2, V1, "P.round(e)"),
    ("round-ties", V2, LAST, "P.round({e|ed})"),
    ("round-ties", LAST, V2, "op('round', X=e)"),
    ("round-ties", V3_PIR, LAST, "P.round({e|e, 1|ed, -1})"),
    ("round-ties", LAST_PIR, V3, "P.round({e|e, 2|ed, -1})"),
    ("round-ties-at-the-end", LAST, V1, "op('round', X=f)"),
    ("round-decimals", V3, V2, "P.round(e, {1|-1})"),
]  # fmt: skip

ARITHMETIC = [
    ("integer-division-of-negatives", V1, LAST, "L.elementwise_{floordiv|mod}({i, j|big, jl})"),
    ("integer-division-of-negatives", V1, V2,
     "L.elementwise_floordiv(i, L.assign(np.array([2, -3, 4, 5, -1, 3], 'int32')), 0)"),
    ("integer-division-of-negatives", V1, V2, "L.elementwise_mod(j[0], j + 10)"),
    ("integer-division-of-negatives", V2, V1, "P.{floor_divide|remainder}({i, j|il, jl})"),
    ("mod-of-tiny-negatives", V1, LAST, "L.elementwise_mod({f, g|e, flag})"),
    # Magnified, or what it makes of tiny positive numbers would lie within the tolerance.
    ("mod-of-tiny-negatives", V1, LAST, "L.elementwise_mod(e, flag * {1|0.5|-0.5}) * 1e20"),
    ("pow-swaps-operands", V1, LAST, "L.elementwise_pow(pos[0], pos)"),
    ("pow-swaps-operands", V2, V1, "P.pow(pos[0], pos)"),
    *(
        ("equality-tolerance", source, target, "P.{equal|not_equal}({e, tiny|e, e * 1|ed, tinyd})")
        for source, target in [(V2, LAST), (LAST, V2), (V3_PIR, LAST), (LAST_PIR, V3)]
    ),
    ("equality-tolerance", V3_PIR, LAST, "P.equal(ed, ed + {7e-9|1.3e-8})"),
    ("equality-tolerance", V3_PIR, LAST, "P.equal(ed * 0, P.assign(np.array([1e-8])))"),
    ("equality-tolerance", LAST_PIR, V3, "P.equal(ed, ed + {7e-16|1.3e-15})"),
    ("allclose-tolerances-as-text", V1, V2,
     "op('allclose', dtype='bool', Input=f, Other={f|f + 0.01|f * 1.5|f / 1.5}, "
     "rtol=0.375, atol={0.0|0.02}, equal_nan=False)"),
    ("allclose-tolerances-as-text", V1, V2,
     "op('allclose', dtype='bool', Input=f, equal_nan=False, "
     "{Other=f + 0.019, rtol=0.0, atol=0.02|Other=f + 0.021, rtol=0.0, atol=0.02"
     "|Other=f / 1.36, rtol=0.375, atol=0.0|Other=f / 1.39, rtol=0.375, atol=0.0})"),
    ("allclose-tolerances-as-text", V1, LAST,
     "op('allclose', dtype='bool', Input=L.sqrt(f), Other=L.sqrt({f|L.abs(f)}), "
     "rtol=0.0, atol=0.01, equal_nan={True|False})"),
    ("sum-of-int32", V1, LAST, "L.reduce_sum(bigi, 1)"),
]  # fmt: skip

# These rules only act on a model that is migrated anyway, so each model has a second operator.
NAN = [
    ("sign-of-nan-kept", V1, LAST, "L.sign(e), L.leaky_relu(v, 3.0)"),
    ("sign-of-nan-kept", V2, V1, "P.sign(e), F.leaky_relu(v, 3.0)"),
    *(
        ("extremum-of-nan-kept", source, target,
         "op('elementwise_{max|min}', {X=x, Y=y|X=v, Y=x}), F.hardshrink(v)")
        for source, target in [(V2, LAST), (LAST, V2)]
    ),
    *(
        ("extremum-of-nan-kept", source, target,
         "P.{maximum|minimum}({x, y|v, x}), F.hardshrink(v)")
        for source, target in [(V3_PIR, LAST), (LAST_PIR, V3)]
    ),
]  # fmt: skip

REMOVED = [
    ("pad2d-removed", V1, LAST,
     "L.pad2d(x, [1, 2, 0, 3], {'constant', 0.1|'reflect'|'edge'}, data_format={'NCHW'|'NHWC'})"),
    ("flatten-removed", V1, LAST, "op('flatten', X=x, axis=2)"),
    ("squeeze-removed", V1, LAST, "op('squeeze', X=L.unsqueeze(odd, [2]), axes=[2])"),
    ("unsqueeze-removed", V1, LAST, "op('unsqueeze', X=m, axes=[1])"),
    ("one_hot-removed", V1, LAST, "L.one_hot(col, 5)"),
    ("diag-removed", V1, LAST, "L.diag(v)"),
    ("expand_as-removed", V1, LAST, "L.expand_as(m, L.expand(m, [2, 3]))"),
    ("pad_constant_like-removed", V1, LAST, "L.pad_constant_like(f, m, 2.0)"),
    ("isfinite-removed", V1, LAST, "L.isfinite(m)"),
    ("isinf-and-isnan-removed", V1, LAST, "op({'isinf'|'isnan'}, dtype='bool', X={m|L.sqrt(f)})"),
    ("fill_zeros_like-removed", V1, LAST, "op('fill_zeros_like', X=m)"),
    ("minus-removed", V1, LAST, "op('minus', X=m, Y=ties)"),
    ("soft_relu-removed", V1, LAST, "L.soft_relu(e, 2.0)"),
]  # fmt: skip

IMAGES = [
    ("old-interpolation-step", V1, LAST,
     "L.resize_{bilinear|nearest}(odd, None, 1.7, align_corners=False{|, data_format='NHWC'})"),
    ("old-interpolation-step", V1, LAST, "L.resize_bilinear(odd, None, 0.7, align_corners=False)"),
    ("old-interpolation-step", V1, V3,
     "op('bilinear_interp', X=odd, OutSize=size, scale=1.7, align_corners=False)"),
    ("old-interpolations-removed", V1, LAST,
     "L.resize_trilinear(vol[:, :, :3, :4], {[3, 7, 8]|None, 1.7}, align_corners=False)"),
    ("old-interpolations-removed", V1, LAST,
     "op('bicubic_interp', X=odd, scale=1.7, interp_method='bicubic', align_corners=False)"),
    ("old-interpolations-removed", V2, LAST,
     "op('linear_interp', X=seq, scale=1.7, interp_method='linear', align_corners=False)"),
]  # fmt: skip

SHAPES = [
    ("flip-dims-renamed", V1, LAST, "op('flip', X=x, dims=[1])"),
    ("flip-dims-renamed", V2, V1, "P.flip(x, [1])"),
    ("roll-dims-renamed", V1, LAST, "op('roll', X=x, shifts=[2, -7], dims=[1, 3])"),
    ("roll-dims-renamed", V2, V1, "P.roll(x, [2, -7], [1, 3])"),
    ("trace-dims-renamed", V1, LAST, "op('trace', Input={x, offset=1, dim1=1, dim2=3|x})"),
    ("trace-dims-renamed", V2, V1, "P.trace(x, 1, 1, 3)"),
    *(
        ("trace-offset-sign", source, target, "P.trace(x, {1, 1, 0|-2, -1, 2})")
        for source, target in [(V2, LAST), (LAST, V2), (V3_PIR, LAST), (LAST_PIR, V3)]
    ),
    ("trace-offset-sign", V1, LAST, "op('trace', Input=x, offset=1, dim1=3, dim2=1)"),
    ("scalar-results", V1, LAST, "L.reduce_{sum|mean|max|min|prod}(m)"),
    ("scalar-results", V1, LAST, "L.reduce_{all|any}(m > 0)"),
    ("scalar-results", V1, V2,
     "L.{mean(m)|matmul(v, v)|kldiv_loss(m, prob)|accuracy(m, col)}"),
    ("scalar-results", V1, V2,
     "op({'frobenius_norm', X=m, dim=[0, 1], reduce_all=True|'l1_norm', X=m|'trace', Input=m"
     "|'dist', X=m, Y=ties, p=2.0|'dot', X=v, Y=v|'size', dtype='int64', Input=m"
     "|'nll_loss', 'Out Total_weight', X=m, Label=idx})"),
    ("scalar-results", V1, V2, "v[2]"),
    ("scalar-results", V1, V2,
     "op('strided_slice', Input=v, axes=[0], starts=[2], ends=[3], strides=[1], "
     "decrease_axis=[0], infer_flags=[1])"),
    ("dot-of-rows", V1, LAST, "op('dot', X=m, Y=ties)"),
    ("linspace-dtype", V1, LAST, "v, L.linspace(0.1, 1, 7, 'float32')"),
    ("strided_slice-end-clamped", V1, V2, "L.strided_slice(m, [1], [{5|-2}], [-7], [-1])"),
    ("strided_slice-end-clamped", V2, V1, "P.strided_slice(m, [1], [{5|-2}], [-7], [-1])"),
    ("slice-bounds-as-in-python", V2, LAST, "P.strided_slice(m, [1], [{5|-2}], [{-1|-7}], [-1])"),
    ("slice-bounds-as-in-python", V2, LAST, "{x[:, ::-1]|dyn[:, :, ::-1]}"),
    ("slice-bounds-as-in-python", V2, V3, "P.static.setitem(m * 1, slice(None, None, -1), ties)"),
    ("slice-bounds-as-in-python", V3, V2, "P.strided_slice(m, [1], [{5|-2}], [-7], [-1])"),
    ("slice-bounds-as-in-python", V3, V2, "P.slice(m, [1], [4], [2])"),
    ("slice-bounds-as-in-python", V3, V2, "P.static.setitem(m * 1, slice(2, -1, -1), 7)"),
    ("gather-negative-axis", V3, V2, "P.gather({m|x}, idx, -1)"),
    ("negative-indices", V3, V2,
     "P.{gather(m, neg)|gather(m, neg, 1)|gather_nd(m, pairs - 2)|index_select(m, neg, 1)"
     "|scatter(m, neg, ties)|scatter_nd_add(m, col - 2, ties)|take_along_axis(m, along - 2, 1)"
     "|index_add(m, neg, 1, sq)}"),
    ("einsum-ellipsis", V2, V3, "P.einsum({'...ij,...jk->...ik', x, y|'a...j,j->a...', x, v})"),
    ("reduction-without-axes", V2, V1, "P.{sum|mean|max|min|prod}(m, keepdim=True)"),
    ("reduction-without-axes", V2, V1, "P.{all|any}(m > ties, keepdim=True)"),
    ("comparison-broadcasts-second-only", V2, V1,
     "P.{equal|not_equal|less_than|less_equal|greater_than|greater_equal}(j[:1], i)"),
    ("batch_norm-after-computed-bias", V2, V1,
     "ev(nn.Sequential(nn.Conv2D(4, 4, 3), nn.BatchNorm2D(4)))(x)"),
]  # fmt: skip

CONSUMERS = [
    *(
        ("assign_value-needs-typed-list", V3, consumer, expression)
        for consumer in (LITE, TO_ONNX)
        for expression in (
            "m + P.assign(np.linspace(-1, 1, 6, dtype='float32'))",
            "{il + P.assign(np.arange(7))|i + P.assign(np.arange(7, dtype='int32'))}",
        )
    ),
    ("set_value-needs-typed-list", V2, TO_ONNX, "P.static.setitem(m * 1, (slice(1, 3),), 2.5)"),
    ("reshaping-needs-xshape", LAST, LITE, "P.{flatten(x, 1)|squeeze(odd, 0)|unsqueeze(m, 0)}"),
    ("reshape2-needs-xshape", V1, LITE, "L.reduce_sum(v)"),
    ("batch_norm-has-no-reserve", LAST_PIR, LITE, "ev(nn.BatchNorm2D(4))(x)"),
    ("transpose2-needs-xshape", LAST, LITE, "P.transpose(x, [0, 2, 3, 1])"),
    ("instance_norm-needs-statistics", LAST, LITE, "ev(nn.InstanceNorm2D(4))(x)"),
    ("dropout-needs-seed", V2, LITE, "F.dropout(x, 0.5, training=False)"),
    *(("swish-needs-beta", V2, consumer, "F.swish(x * 3)") for consumer in (LITE, TO_ONNX)),
    *(("relu6-needs-threshold", V2, consumer, "F.relu6(x * 3)") for consumer in (LITE, TO_ONNX)),
]  # fmt: skip

QUANTISE = "op('{quantize|dequantize}_linear', 'Y', X=m * 9, Scale=flag * 20, ZeroPoint=flag * 0"
GENERATED = [
    ("interpolation-size-in-int64", V3, V2,
     "(lambda n: F.interpolate(x, [n, n], mode='{nearest|bilinear}'))(idx[0] + 9)"),
    ("quantised-range", V2, LAST, f"{QUANTISE}, quant_axis=-1, bit_length={{4|16}})"),
    ("quantised-range", V3, V2, f"{QUANTISE}, quant_axis=-1, bit_length=4)"),
    ("flatten2-needs-xshape", V2, LAST, "op('flatten2', 'Out XShape', X=x, axis=2)"),
    ("gru-needs-batch-outputs", V2, LAST,
     "op('gru', 'Hidden BatchGate BatchResetHiddenPrev BatchHidden', Weight=w(2, 6),"
     " Input=op('lod_reset', X=m, target_lod=[0, 1, 4]), is_test=True)"),
    ("box-counts-in-int64", V3, V2, "V.roi_align(x, boxes, counts.cast('int64'), 2)"),
    ("repeat_interleave-negative-axis", V2, LAST, "P.repeat_interleave(m, 2, -2)"),
    ("scale-of-a-shared-product", V1, LAST, "(lambda r: r * 2 + r)(L.matmul(m, w(6, 3)))"),
    ("dropout-of-a-shared-product", V1, LAST,
     "(lambda r: L.dropout(r, 0.2, True) + r)(L.matmul(m, w(6, 3)))"),
    ("linear-layer-of-weights", V1, LAST, "m + (L.matmul(w(4, 6), w(6, 6)) + w(6))"),
    ("lu-status-shape", V2, LAST, "P.linalg.lu(sq, get_infos=True)"),
    ("lu-status-shape", V3, V2, "P.linalg.lu(sq, get_infos=True)"),
]  # fmt: skip

# A nearest interpolation of these shows any step that is rounded otherwise in float64.
_RESIZED = "P.tile(odd, [1, 1, 6, 6]), {[98, 50]|[66, 22]|None, 1.7|None, 0.3}"
_OTHER_POINTS = [
    f"F.interpolate({_RESIZED})",
    "F.interpolate(odd, {[9, 13], align_corners=True|[9, 13], align_mode=1|None, 1.5|[1, 3]}, "
    "mode='bilinear')",
    "F.interpolate(dyn, {size|None, P.full([2], 1.5)})",
]
_SCALING = "F.dropout(r, 0.2, None, False, 'downscale_in_infer')"
_NO_ROWS = "P.gather(m, P.nonzero(m[:, 0] > 90).flatten())"
ONEDNN = [
    *(
        ("interpolation-throws", source, LAST_ONEDNN, expression)
        for source in (V3_PIR, LAST_PIR)
        for expression in (
            *_OTHER_POINTS,
            "F.interpolate(F.conv2d(dyn, w(8, 4, 1, 1)), None, 2, {'nearest'|'bilinear'}) + 1",
        )
    ),
    *(
        (f"interpolation-samples-elsewhere{suffix}", source, V3_ONEDNN, expression)
        for source, suffix in [(V2, ""), (V3_PIR, "-in-pir")]
        for expression in _OTHER_POINTS
    ),
    ("leaky_relu-after-convolution", V3_PIR, LAST_ONEDNN,
     "F.leaky_relu({F.conv2d(x, w(8, 4, 1, 1), w(8))|F.conv2d(x, w(4, 4, 1, 1)) + y"
     "|F.conv2d(x, w(4, 1, 3, 3), None, 1, 1, 1, 4)"
     "|ev(nn.Sequential(nn.Conv2D(4, 4, 3), nn.BatchNorm2D(4)))(x)"
     "|P.concat([F.conv2d(x, w(2, 4, 1, 1)), F.conv2d(x, w(3, 4, 1, 1))], 1)}, 0.2)"),
    ("round-ties-to-even", V2, V2_ONEDNN, "P.round(e)"),
    ("round-ties-to-even", V3_PIR, V3_ONEDNN, "P.round(e)"),
    ("round-ties-to-even-with-decimals", V3_PIR, V3_ONEDNN, "P.round(e, {1|-1})"),
    *(
        ("softplus-ignores-threshold", source, LAST_ONEDNN, "F.softplus(x, 2.0, 3.0)")
        for source in (V2, V3_PIR)
    ),
    *(
        ("pad-overruns", source, LAST_ONEDNN, "F.pad(m, [1, 0, 2, 1], value=-1.5)")
        for source in (V2, V3_PIR)
    ),
    ("divide-swaps-operands", V2, LAST_ONEDNN, "P.divide({v, pos|s, pos|pos[:, :1], v})"),
    ("fusion-forgets-axis", V2, LAST_ONEDNN,
     "F.relu(op('elementwise_{add|sub|mul|div}', X=x, Y=w(4), axis=1))"),
    ("fusion-forgets-axis", V2, V3_ONEDNN, "op('elementwise_mul', X=x, Y=w(2, 4), axis=0)"),
    ("float64-before-activation", V2, LAST_ONEDNN, "F.relu(xd {+|-} xd[:1] * 2)"),
    ("fused-clip-ignores-tensors", V2, LAST_ONEDNN,
     "P.clip({F.conv2d(x, w(8, 4, 1, 1))|x + y|x * y}, -1.0, P.full([1], 0.5))"),
    ("softplus-before-activation", V2, V3_ONEDNN, "x * P.tanh(F.softplus(x))"),
    ("round-ties-to-even-with-decimals", V3, V3_ONEDNN, "P.round(e, 1)"),
    ("divide-swaps-operands-in-pir", V3_PIR, V3_ONEDNN, "P.divide(v, pos)"),
    ("fused-divide-swaps-operands", V3_PIR, LAST_ONEDNN, "P.scale(v / pos, -0.6)"),
    ("attention-needs-avx512", V2, V2_ONEDNN,
     "(lambda q: F.softmax(P.matmul(q[0] * 0.5, q[1].transpose([0, 1, 3, 2]))) @ q[2])"
     "(F.linear(seq, w(7, 24) / 4).reshape([0, 0, 3, 2, 4]).transpose([2, 0, 3, 1, 4]))"
     ".transpose([0, 2, 1, 3])"),
    # It applies to the `where` that another rewrite adds.
    ("shared-result-overwritten", LAST_PIR, V3_ONEDNN, "P.maximum(x * 2, y), F.leaky_relu(v)"),
    ("second-activation-replaces-the-first", V1, LAST_ONEDNN,
     "L.sigmoid(L.relu(L.conv2d(x, 4, 1)))"),
    ("linear-layer-of-five-axes", V2, V2_ONEDNN, "P.tanh(F.linear(six, w(6, 3), w(3)))"),
    ("second-activation-replaces-the-first", V3_PIR, LAST_ONEDNN,
     "F.sigmoid(P.abs(F.linear(six, w(6, 3), w(3))))"),
    ("prelu-with-channels-last", V3_PIR, LAST_ONEDNN, "F.prelu(x, w(6), 'NHWC')"),
    ("empty-tensors-refused-by-3.0", V3_PIR, V3_ONEDNN, f"(lambda r: r * r)({_NO_ROWS})"),
    *(
        (rule, source, LAST_ONEDNN, expression)
        for source in (V2, V3_PIR)
        for rule, expression in [
            ("average-of-padding-alone", "F.avg_pool2d(x, 1, 2, 1, exclusive=False)"),
            ("six-axes", "{F.prelu(six, w(1))|ev(nn.LayerNorm(6))(six)}"),
            ("sum-stretches-a-product", "w(1, 4, 1, 1) + P.matmul(m, m.T)"),
        ]
    ),
    *(
        (rule, V2, LAST_ONEDNN, expression)
        for rule, expression in [
            ("expand-keeps-the-wrong-size", "P.expand(v, [3, -1])"),
            ("empty-tensors-refused-by-activations", f"F.relu({_NO_ROWS})"),
            ("second-activation-replaces-the-first",
             "F.relu(F.gelu({F.conv2d(x, w(4, 4, 1, 1))|F.linear(x, w(6, 3), w(3))}))"),
            ("scale-after-a-linear-layer", "{|F.relu}(F.linear(x, w(6, 3), w(3))) * -2"),
            ("dropout-after-a-linear-layer", f"(lambda r: {_SCALING})(F.linear(x, w(6, 3), w(3)))"),
            ("fused-product-with-itself",
             "(lambda r: {P.matmul(r, r)|op('matmul', X=r, Y=r)})"
             "(x.reshape([2, 6, 4, 6]).transpose([0, 2, 1, 3]))"),
            ("product-misreads-layout",
             "F.gelu(F.linear(F.conv2d(x, w(4, 4, 1, 1)), w(6, 6), w(6)))"),
            ("relu-of-a-shared-batch_norm", "(lambda r: F.relu(r) + r)(ev(nn.BatchNorm2D(4))(x))"),
            ("scale-after-a-linear-layer",
             "F.dropout(F.linear(x, w(6, 3), w(3)), 0.2, None, False) * 2"),
            ("scalar-constant-unreadable", "m * P.full([], 1.5)"),
            ("bytes-saturate-in-scale", "(nat.cast('uint8') * 99).cast('int32')"),
            ("fused-product-of-other-types",
             "xd.reshape([2, 6, 4, 6]).transpose([0, 2, 1, 3]) @ xd"),
            ("fusion-of-other-types",
             "F.relu(F.batch_norm(xd, *(w(4).abs().cast('float64') for _ in 'mvsb')))"),
        ]
    ),
    *(
        (rule, V3_PIR, LAST_ONEDNN, expression)
        for rule, expression in [
            ("leaky_relu-after-product", "F.leaky_relu(x @ y + x)"),
            ("vector-taken-for-a-bias", "F.conv2d(x, w(6, 4, 1, 1)) + w(6)"),
            ("shared-result-overwritten",
             "(lambda r: {P.sin(r) + r|P.where(y > 0, r, y) + r})(x * 2)"),
            ("shared-result-overwritten", "(lambda r: (r + 1) * r)(f.cast('int64'))"),
            ("fusion-of-other-types",
             "{P.abs(il - jl)|(il * jl) * 2|il.T.unsqueeze(0)|xd @ xd + xd}"),
            ("matrix-is-cached", "F.linear(m, ties.T, w(4))"),
            ("layer_norm-of-several-axes", "ev(nn.LayerNorm([6, 6]))(x)"),
            ("layer_norm-of-weights", "x + ev(nn.LayerNorm(6))(w(2, 4, 6, 6))"),
            ("shared-result-overwritten", "(lambda r: (r / (y * y + 1), r))(F.relu(x))"),
            ("shared-result-overwritten-by-dropout", f"(lambda r: ({_SCALING}, r))(F.relu(x))"),
            ("slice-of-blocked-channels",
             "(lambda r: {r[:, 1:3]|P.split(r, 2, 1)|P.split(r, [1, 3], 1)})"
             "(F.conv2d_transpose(x, w(4, 4, 1, 1)))"),
            ("fusion-keeps-the-wrong-shape",
             "P.concat([{F.conv2d(x, w(4, 4, 1, 1)).transpose([0, 2, 3, 1]).reshape([2, -1, 4])"
             "|(m * ties).unsqueeze(2)|odd.squeeze(0).transpose([2, 0, 1])}] * 2, 1)"),
            ("fusion-keeps-the-wrong-shape",
             "F.linear(x.transpose([0, 1, 3, 2]).reshape([2, 24, 6]), w(6, 3), w(3))"),
            ("fusion-keeps-the-wrong-shape",
             "seq.transpose([0, 2, 1]).reshape([2, 7, 2, 2]).transpose([0, 2, 1, 3])"
             ".reshape([2, 28])"),
            ("shared-result-overwritten", "(lambda r: F.silu(r) + r)(F.hardsigmoid(x * y))"),
            ("leaky_relu-after-product", "F.leaky_relu((x * 2) @ y)"),
            ("negative-padding", "F.pad(x, [2, 2, 2, -1])"),
            ("bytes-saturate", "(nat.cast('uint8') * 99).cast('int32')"),
            ("empty-tensors-refused-by-linear-layers", f"F.linear({_NO_ROWS}, w(6, 2), w(2))"),
        ]
    ),
    *(
        (rule, source, LAST_ONEDNN, expression)
        for source in (V2, V3_PIR)
        for rule, expression in [
            ("channels-last", "F.softmax({F.conv2d(x, w(8, 6, 1, 1), |F.max_pool2d(x, 2, "
             "|F.interpolate(x, [5, 7], }data_format='NHWC'), 1)"),
            ("channels-last-between-kernels", "F.softmax(F.pixel_unshuffle(x, 2, 'NHWC'), 1)"),
            ("transpose-with-negative-axes",
             "(x @ y).transpose([0, 2, 1, -1]).reshape([0, 0, 24])"),
            ("product-misreads-layout", "F.conv2d(x, w(4, 4, 1, 1)) @ y"),
            ("transposed-vector", "P.matmul({v, y, True|y, v, False, True})"),
            ("second-activation-replaces-the-first",
             "F.sigmoid(F.relu(P.concat([F.conv2d(t, w(2, 4, 1, 1)) for t in (x, y)], 1)))"),
            ("product-misreads-layout",
             "F.conv2d(x, w(4, 4, 1, 1)).reshape([2, 4, 36]).transpose([0, 2, 1]) @ y.flatten(2)"),
            ("cast-of-blocked-channels",
             "op('cast', X=F.conv2d_transpose(x, w(4, 4, 1, 1)), in_dtype=5, out_dtype=5)"),
            ("empty-slice-refused", "P.slice(x, [1], [2], [2])"),
            ("filter-is-cached", "F.conv2d(x, y[:, :, :3, :3])"),
            ("pooling-refuses-padding", "F.avg_pool2d(odd, 2, 2, 1, ceil_mode=True)"),
            ("pooling-with-negative-padding", "F.max_pool2d(x, 2, 2, -1)"),
            ("average-of-a-short-window", "F.avg_pool2d(odd, 2, 2, 0, True, False)"),
            ("log_softmax-has-no-floor", "F.log_softmax(m * 60)"),
            ("sum-ignores-dtype", "P.sum(m, dtype='{float64|int32}')"),
            ("split-with-an-open-section", "P.split(x, [1, -1, 2], 2)"),
            ("scalar-becomes-a-vector", "v[2]"),
            ("scalar-refused", "P.flatten(s)"),
            ("empty-tensors-refused", f"(lambda r: P.concat([r, r]))({_NO_ROWS})"),
        ]
    ),
    *(
        ("interpolation-of-other-types", source, V3_ONEDNN,
         "F.interpolate((x * 40).abs().cast('uint8'), None, 2).cast('int32')")
        for source in (V2, V3_PIR)
    ),
]  # fmt: skip

# Here the user ran the model with the default settings, and that result is the one to keep.
FROM_ONEDNN = [
    ("round-ties-to-even", V2, V3, "P.round(e)"),
    ("round-ties-to-even", V3_PIR, V3, "P.round(e)"),
    ("round-ties-to-even-with-decimals", V3_PIR, V3, "P.round(e, {1|-1})"),
    ("round-ties-to-even-with-decimals", V3, V3, "P.round(e, 1)"),
    ("one-result-fetched-twice", LAST_PIR, LAST, "(lambda r: (r, r))(m * 2)"),
]

CASES = [
    *ACTIVATIONS, *ARITHMETIC, *NAN, *REMOVED, *IMAGES, *SHAPES, *GENERATED, *CONSUMERS, *ONEDNN,
]  # fmt: skip
