"""Models in ONNX's text syntax that need a graph rewrite: for every rule that names one."""

F2, F3, F4 = "float[a,b]", "float[a,b,c]", "float[n,4,h,w]"
Y2, Y3, Y4 = "float[?,?]", "float[?,?,?]", "float[?,?,?,?]"
SAME3 = f"({F3} x) => ({Y3} y)"
IMAGE = f"({F4} x) => ({Y4} y)"
ANY_RANK = "s = Shape(x) t = Compress(s, keep) z = Reshape(x, t)"
KEEP = "<bool[3] keep = {1, 1, 1}>"
NORM = "<float[4] s = {1, 2, 3, 4}, float[4] b = {4, 3, 2, 1}>"
QUANTISED = "<float s = {0.1}> {y = QuantizeLinear<output_dtype=3>(x, s)}"

# The rewrite that must be used, from which opset to which, and the model.
KEPT = [
    ("softmax_over_flattened", 11, 13, SAME3 + "{y = Softmax(x)}"),
    ("softmax_over_flattened", 9, 21, SAME3 + "{y = LogSoftmax<axis=0>(x)}"),
    ("softmax_over_flattened", 11, 13, SAME3 + KEEP + "{" + ANY_RANK + " y = Hardmax(z)}"),
    ("softmax_over_one_axis", 13, 12, SAME3 + "{y = Softmax<axis=1>(x)}"),
    ("softmax_over_one_axis", 13, 9, SAME3 + "{y = Hardmax<axis=-3>(x)}"),
    ("softmax_over_one_axis", 13, 11,
     SAME3 + KEEP + "{" + ANY_RANK + " y = LogSoftmax<axis=1>(z)}"),
    ("count_axes_from_front", 13, 9, SAME3 + "{y = Softmax(x)}"),
    ("count_axes_from_front", 11, 10, f"({F2} x) => ({Y4} y) {{y = Unsqueeze<axes=[-1,1]>(x)}}"),
    ("count_slice_axes_from_front", 13, 9,
     SAME3 + "<int64[1] s = {1}, int64[1] e = {-1}> {y = Slice(x, s, e, e, s)}"),
    ("slice_without_steps", 10, 9,
     SAME3 + "<int32[1] s = {1}, int32[1] e = {3}> {y = Slice(x, s, e, s, s)}"),
    ("count_indices_from_front", 13, 9,
     SAME3 + "<int32[2] i = {-1, 0}> {y = Gather<axis=-2>(x, i)}"),
    ("reduce_without_noop", 18, 17, SAME3 + "{y = ReduceSumSquare<noop_with_empty_axes=1>(x)}"),
    ("reduce_without_noop", 18, 13,
     SAME3 + "<int64[1] a = {1}> {b = Neg(a) y = ReduceMax<noop_with_empty_axes=1>(x, b)}"),
    ("dft_axis", 17, 20, f"(float[a,b,c,1] x) => ({Y4} y) {{y = DFT(x)}}"),
    ("dft_axis", 20, 17, f"(float[a,b,c,1] x) => ({Y4} y) {{y = DFT(x)}}"),
    ("top_k_count", 9, 13, SAME3 + "{y, i = TopK<k=2>(x)}"),
    ("top_k_count", 13, 9, SAME3 + "<int64[1] k = {2}> {y, i = TopK<axis=1>(x, k)}"),
    ("shape_then_slice", 15, 11, f"({F3} x) => (int64[?] y) {{y = Shape<start=-9, end=-1>(x)}}"),
    ("reshape_without_allowzero", 14, 11, SAME3 + "{s = Shape(x) y = Reshape<allowzero=1>(x, s)}"),
    ("split_count", 13, 18, f"({F4} x) => ({Y4} y, {Y4} z) {{y, z = Split<axis=1>(x)}}"),
    ("split_sizes", 18, 13, f"({F2} x) => ({Y2} y, {Y2} z) {{y, z = Split<num_outputs=2>(x)}}"),
    ("split_sizes", 18, 11, f"({F2} x) => ({Y2} y, {Y2} z) {{y, z = Split<num_outputs=2>(x)}}"),
    ("pad_every_axis", 18, 11,
     SAME3 + '<int64[4] p = {1, 0, 2, 1}, int64[2] a = {-1, 0}> {y = Pad(x, p, "", a)}'),
    ("pad_value", 9, 13, "(double[a] x) => (double[?] y) {y = Pad<pads=[1,2], value=0.1>(x)}"),
    ("pad_value", 13, 9,
     "(float[a] x) => (float[?] y) <int64[2] p = {1, 2}, float v = {0.1}> {y = Pad(x, p, v)}"),
    ("triangle_by_mask", 14, 11, SAME3 + "<int64 k = {-1}> {y = Trilu<upper=0>(x, k)}"),
    ("extreme_by_comparison", 13, 11, "(int64[a] x, int64 z) => (int64[?] y) {y = Min(x, z)}"),
    ("clip_by_extremes", 13, 11, "(int32[a] x, int32 z) => (int32[?] y) {y = Clip(x, z)}"),
    ("clip_bounds", 11, 9, f"({F3} x, float z) => ({Y3} y) {{y = Clip(x, z)}}"),
    ("clip_bounds", 13, 9, SAME3 + "<float low = {1}, float high = {0}> {y = Clip(x, low, high)}"),
    ("relu_as_max", 14, 13, "(int32[a] x) => (int32[?] y) {y = Relu(x)}"),
    ("compute_as", 14, 13, "(uint8[a] x) => (uint8[?] y) {y = Mul(x, x)}"),
    ("pow_in_one_type", 15, 11, SAME3 + "<int64 e = {3}> {y = Pow(x, e)}"),
    ("gemm_with_addend", 13, 9, f"({F2} x) => ({Y2} y) {{y = Gemm<transB=1, beta=2.0>(x, x)}}"),
    ("gemm_of_matrices", 29, 13, f"({F3} x, {F2} w) => ({Y3} y) {{y = Gemm<alpha=2.0>(x, w)}}"),
    ("indices_as_int64", 29, 13,
     f"({F2} x) => ({Y2} y) <int32[2,1] i = {{1, -1}}> {{y = GatherND(x, i)}}"),
    ("constant_as_tensor", 13, 11, SAME3 + "{c = Constant<value_float=0.1>() y = Add(x, c)}"),
    ("constant_as_initializer", 9, 8,
     SAME3 + "{c = Constant<value=int64[3] {0, -1, 1}>() y = Reshape(x, c)}"),
    ("cast_like_as_cast", 21, 13, "(int32[a] x, double z) => (double[?] y) {y = CastLike(x, z)}"),
    ("output_type_as_zero_point", 21, 13, "(float[a] x) => (int8[?] y)" + QUANTISED),
    ("quantise_by_rounding", 21, 28, "(float[a] x) => (int8[?] y)" + QUANTISED),
    ("dropout_for_inference", 13, 9, f"({F2} x) => ({Y2} y, bool[?,?] m) {{y, m = Dropout(x)}}"),
    ("hamming_coefficients", 17, 29, "() => (float[?] y) <int32 n = {9}> {y = HammingWindow(n)}"),
    ("hamming_coefficients", 29, 17, "() => (float[?] y) <int32 n = {9}> {y = HammingWindow(n)}"),
    ("plain_optional", 18, 15, SAME3 + "{y = OptionalGetElement(x)}"),
    ("inline", 20, 11, SAME3 + '{y = Gelu<approximate="tanh">(x)}'),
    ("inline", 24, 28, SAME3 + "{y = Swish<alpha=0.5>(x)}"),
    ("layer_norm_by_reductions", 17, 11,
     f"(float[a,b,4] x) => ({Y3} y, {Y3} m, {Y3} r) {NORM}"
     "{y, m, r = LayerNormalization(x, s, b)}"),
    ("group_norm_by_reductions", 21, 18,
     IMAGE + NORM + "{y = GroupNormalization<num_groups=2>(x, s, b)}"),
    ("group_norm_by_channel", 18, 21,
     IMAGE + "<float[2] s = {2, 3}> {y = GroupNormalization<num_groups=2>(x, s, s)}"),
    ("attention_mask_in_full", 23, 24,
     f"({F4} q, float[h,k] m) => ({Y4} y) {{y = Attention(q, q, q, m)}}"),
    ("upsample_as_resize", 7, 13, IMAGE + "{y = Upsample<scales=[1.0, 1.0, 1.5, 2.0]>(x)}"),
    ("upsample_as_resize", 7, 10,
     IMAGE + '{y = Upsample<mode="linear", scales=[1.0, 1.0, 1.7, 2.0]>(x)}'),
    ("resize_as_upsample", 10, 7, IMAGE + "<float[4] s = {1, 1, 2.5, 3}> {y = Resize(x, s)}"),
    ("resize_with_named_modes", 10, 19,
     IMAGE + "<float[4] s = {1, 1, 0.6, 0.7}> {y = Resize(x, s)}"),
    ("resize_with_named_modes", 10, 11,
     IMAGE + '<float[4] s = {1, 1, 0.6, 1.7}> {y = Resize<mode="linear">(x, s)}'),
    ("resize_without_named_modes", 13, 10,
     IMAGE + '<float[4] s = {1, 1, 1.3, 2}> {y = Resize<nearest_mode="floor", '
     'coordinate_transformation_mode="asymmetric">(x, "", s)}'),
    ("resize_with_empty_inputs", 13, 11,
     IMAGE + '{s = Shape(x) t = Add(s, s) y = Resize(x, "", "", t)}'),
    ("resize_without_empty_inputs", 11, 13,
     IMAGE + "<float[0] e = {}> {s = Shape(x) t = Add(s, s) y = Resize(x, e, e, t)}"),
    ("resize_every_axis", 18, 13,
     IMAGE + '<int64[2] s = {7, 3}> {y = Resize<axes=[3, 2], mode="linear">(x, "", "", s)}'),
    ("pool_in_floor_mode", 22, 11,
     f"(float[n,1,2] x) => ({Y3} y)"
     "{y = MaxPool<ceil_mode=1, kernel_shape=[1], strides=[2]>(x)}"),
]  # fmt: skip

REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")
PAIR = f"({F3} x, {F3} z) => ({Y3} y)"
HEADS = f"({F4} q, {F4} k, {F4} v"
RECURRENT = f"(float[a,b,4] q, float[a,b,4] k, float[a,b,4] v) => ({Y3} y, {Y4} s)"
CONVOLVED = f"(float[a,4,c] x, float[4,1,3] w) => ({Y3} y, {Y3} s)"
LINEAR = 'q_num_heads=2, kv_num_heads=2, update_rule="linear"'
RESIZE = 'coordinate_transformation_mode="asymmetric"'

# Each further operator of a rewrite that serves several.
KEPT += [
    *(("softmax_over_flattened", 11, 13, SAME3 + f"{{y = {op}<axis=1>(x)}}") for op in SOFTMAXES),
    *(("softmax_over_one_axis", 13, 11, SAME3 + f"{{y = {op}<axis=0>(x)}}") for op in SOFTMAXES),
    *(("count_axes_from_front", 11, 10, SAME3 + f"{{y = {op}<axis=-2>(x)}}") for op in SOFTMAXES),
    *(("count_axes_from_front", 11, 10, SAME3 + f"{{z = Abs(x) y = Reduce{op}<axes=[0, -2]>(z)}}")
      for op in REDUCTIONS),
    *(("count_axes_from_front", 11, 10, f"({F3} x) => (int64[?,?,?] y) {{y = {op}<axis=-2>(x)}}")
      for op in ("ArgMax", "ArgMin")),
    ("count_axes_from_front", 11, 10,
     SAME3 + "<bool[3] c = {1, 0, 1}> {y = Compress<axis=-2>(x, c)}"),
    ("count_axes_from_front", 11, 10, PAIR + "{y = Concat<axis=-2>(x, z)}"),
    ("count_axes_from_front", 11, 10, f"({F3} x) => ({Y2} y) {{y = Flatten<axis=-1>(x)}}"),
    ("count_axes_from_front", 11, 10,
     f"() => ({Y3} y) <int64[2,2] i = {{0, 2, 1, 1}}, int64 d = {{3}}, float[2] v = {{2, 5}}>"
     "{y = OneHot<axis=-2>(i, d, v)}"),
    ("count_axes_from_front", 11, 10, f"({F4} x) => ({Y4} y, {Y4} z) {{y, z = Split<axis=-3>(x)}}"),
    ("count_axes_from_front", 11, 10,
     f"(float[1,a,1] x) => ({Y2} y) {{y = Squeeze<axes=[-1]>(x)}}"),
    ("count_axes_from_front", 11, 10, SAME3 + "<int64[1] k = {2}> {y, i = TopK<axis=-2>(x, k)}"),
    *(("reduce_without_noop", 18, 12, SAME3 + f"{{y = Reduce{op}<noop_with_empty_axes=1>(x)}}")
      for op in REDUCTIONS if op != "SumSquare"),
    *(("compute_as", 14, 13, f"(int8[a] x, int8[a] z) => (int8[?] y) {{y = {op}(x, z)}}")
      for op in ("Add", "Sub", "Mul")),
    ("compute_as", 14, 13, "(int16[a] x) => (int16[?] y) <int16 z = {-7}> {y = Div(x, z)}"),
    *(("extreme_of_bytes", 12, 11, f"(int8[a,b] x) => (int8[?,?] y) {{y = {op}<axes=[1]>(x)}}")
      for op in ("ReduceMax", "ReduceMin")),
    ("extreme_by_comparison", 13, 11,
     "(int32[a,b] x, int32[b] z, int32[a,1] w) => (int32[?,?] y) {y = Max(x, z, w)}"),
    ("plain_optional", 18, 16, f"({F3} x) => (bool y) {{y = OptionalHasElement(x)}}"),
    ("plain_optional", 18, 16, "() => (bool y) {y = OptionalHasElement()}"),
    ("pool_in_floor_mode", 22, 19,
     f"(float[n,1,2] x) => ({Y3} y)"
     "{y = AveragePool<ceil_mode=1, kernel_shape=[1], strides=[2]>(x)}"),
    ("log1p_by_log", 29, 13, SAME3 + "{z = Abs(x) y = Log1p(z)}"),
    ("expm1_by_exp", 29, 13, SAME3 + "{y = Expm1(x)}"),
    ("split_as_slices", 13, 11,
     f"({F2} x) => ({Y2} y, {Y2} z, {Y2} w) <int64[3] m = {{0, 0, 1}}, int64[3] c = {{1, 2, -3}}>"
     "{n = Size(x) f = Cast<to=1>(n) r = Sqrt(f) i = Cast<to=7>(r) k = Mul(m, i) s = Add(k, c)"
     " y, z, w = Split<axis=1>(x, s)}"),
]  # fmt: skip

# Operators that are replaced by the functions that define them.
KEPT += [
    ("inline", source, target, text)
    for source, target, text in [
        *((25, 24, HEADS + f", {type}[h,h] m) => ({Y4} y) {{y = Attention(q, k, v, m)}}")
          for type in ("float", "bool")),
        (25, 24, HEADS + f") => ({Y4} y) {{y = Attention<left_window_size=1>(q, k, v)}}"),
        *((17, 16, f"() => (float[?] y) <int32 n = {{9}}> {{y = {op}Window<periodic=0>(n)}}")
          for op in ("Blackman", "Hamming", "Hann")),
        (27, 26, CONVOLVED + '{y, s = CausalConvWithState<activation="silu">(x, w)}'),
        (29, 27, CONVOLVED + "{y, s = CausalConvWithState<dilation=2>(x, w)}"),
        (27, 26, RECURRENT + f"{{y, s = LinearAttention<{LINEAR}>(q, k, v)}}"),
        (29, 27, RECURRENT + f"{{y, s = LinearAttention<{LINEAR}, v_num_heads=4>(q, k, v)}}"),
        (18, 17, SAME3 + "<int64[2] s = {2, 7}> {y = CenterCropPad<axes=[0, 2]>(x, s)}"),
        (29, 20, PAIR + '{y = GeGLU<approximate="tanh">(x, z)}'),
        *((12, 11, f"({F2} x) => (bool[?,?] y) {{t = Transpose(x) y = {op}OrEqual(x, t)}}")
          for op in ("Greater", "Less")),
        (29, 20, f"(float[2,k] x, float[3,k,n] w) => ({Y3} y) <int64[2,2] g = {{0, 2, 1, 0}}>"
                 "{y = GroupedMatMul(x, w, g)}"),
        (14, 13, SAME3 + "<float k = {4}> {z = Mul(x, k) y = HardSwish(z)}"),
        (29, 20, SAME3 + "{y = LogCumSumExp<axis=1>(x)}"),
        (29, 18, IMAGE + "{y = MeanVarianceNormalization<axes=[0, 2], epsilon=0.5>(x)}"),
        (18, 17, SAME3 + "{y = Mish(x)}"),
        (24, 23, SAME3 + "{y = Swish<alpha=0.5>(x)}"),
        *((12, 11, f"(float[2,c] x) => (float y) <int64[2] t = {{2, 0}}> {{y = {op}Loss(x, t)}}")
          for op in ("NegativeLogLikelihood", "SoftmaxCrossEntropy")),
        (23, 18, f"({F3} x, float[c] s) => ({Y3} y) {{y = RMSNormalization<epsilon=0.5>(x, s)}}"),
        (23, 18, f"(float[a,2,b,4] x, float[a,b,2] c, float[a,b,2] s) => ({Y4} y)"
                 "{y = RotaryEmbedding<interleaved=1>(x, c, s)}"),
        (10, 9, SAME3 + "{y = ThresholdedRelu<alpha=0.4>(x)}"),
        (28, 13, f"(float[n,c,4,6] x) => ({Y4} y)"
                 '{y = SpaceToDepth<blocksize=2, mode="CRD">(x)}'),
    ]
]  # fmt: skip

# The other branches of a rewrite.
KEPT += [
    ("clip_bounds", 9, 13, "(float16[a,b] x) => (float16[?,?] y) {y = Clip<min=-0.5>(x)}"),
    ("clip_by_extremes", 13, 11,
     "(int64[a,b] x) => (int64[?,?] y) <int64 l = {-20}, int64 h = {30}> {y = Clip(x, l, h)}"),
    ("gemm_of_matrices", 29, 13,
     f"({F2} x, {F2} w) => ({Y2} y) <float[1] c = {{inf}}> {{y = Gemm<beta=0.0>(x, w, c)}}"),
    ("count_indices_from_front", 11, 10,
     f"(float[a,7] x) => ({Y2} y) <int64[4] i = {{-7, -1, 0, 2}}> {{y = Gather<axis=1>(x, i)}}"),
    ("count_slice_axes_from_front", 11, 10,
     SAME3 + "<int64[2] s = {1, 2}, int64[2] e = {3, 9}, int64[2] a = {0, -2}>"
     "{y = Slice(x, s, e, a)}"),
    ("reduce_without_noop", 18, 17,
     SAME3 + "<int64[0] a = {}> {y = ReduceMean<noop_with_empty_axes=0>(x, a)}"),
    ("softmax_over_flattened", 11, 13, f"(float[a,b,1] x) => ({Y3} y) {{y = Softmax(x)}}"),
    ("softmax_over_flattened", 11, 13, f"(float[a,2,3] x) => ({Y3} y) {{y = Softmax(x)}}"),
    ("dft_axis", 17, 20, f"(float[a,b,c,1] x) => ({Y4} y) {{y = DFT<axis=2>(x)}}"),
    ("dft_axis", 20, 17,
     f'(float[a,b,c,1] x) => ({Y4} y) <int64 a = {{1}}> {{y = DFT(x, "", a)}}'),
    ("shape_then_slice", 15, 13, "(float[2,3,a] x) => (int64[?] y) {y = Shape<start=1>(x)}"),
    ("split_sizes", 18, 13,
     f"(float[a,7] x) => ({Y2} y, {Y2} z, {Y2} w) {{y, z, w = Split<axis=1, num_outputs=3>(x)}}"),
    ("split_sizes", 18, 13,
     f"(float[a,b] x) => ({Y2} y, {Y2} z, {Y2} w)"
     "{c = Concat<axis=1>(x, x) y, z, w = Split<axis=1, num_outputs=3>(c)}"),
    ("triangle_by_mask", 14, 13, f"(float[a,b,7] x) => ({Y3} y) {{y = Trilu(x)}}"),
    ("triangle_by_mask", 14, 13,
     "(bool[a,7] x) => (bool[?,?] y) <int64 k = {1}> {y = Trilu(x, k)}"),
    ("output_type_as_zero_point", 21, 13,
     "(float[a,2] x) => (uint8[?,?] y) <float[2] s = {0.1, 0.01}>"
     "{y = QuantizeLinear<output_dtype=2>(x, s)}"),
    ("quantise_by_rounding", 13, 28,
     "(float[a,b] x) => (uint8[?,?] y) <float s = {0.004}> {y = QuantizeLinear(x, s)}"),
    ("hamming_coefficients", 29, 17,
     "() => (float[?] y) <int32 n = {9}>"
     "{y = HammingWindow<alpha=0.54347825, beta=0.45652175>(n)}"),
    ("layer_norm_by_reductions", 17, 13,
     f"({F3} x, float[b,c] s) => ({Y3} y) {{y = LayerNormalization<axis=1, epsilon=0.5>(x, s)}}"),
    ("layer_norm_by_reductions", 17, 13,
     "(double[a,b,c] x, double[b,c] s) => (double[?,?,?] y)"
     "{y = LayerNormalization<axis=-2>(x, s)}"),
    ("group_norm_by_reductions", 18, 17,
     IMAGE + "<float[2] s = {2, 3}, float[2] b = {-1, 5}>"
     "{y = GroupNormalization<num_groups=2, epsilon=0.5>(x, s, b)}"),
    ("group_norm_by_channel", 18, 21,
     f"(float[n,6,h] x) => ({Y3} y) <float[2] s = {{2, 3}}, float[2] b = {{-1, 5}}>"
     "{y = GroupNormalization<num_groups=2>(x, s, b)}"),
    ("upsample_as_resize", 9, 11,
     IMAGE + '<float[4] s = {1, 1, 1.7, 2}> {y = Upsample<mode="linear">(x, s)}'),
    ("resize_as_upsample", 10, 9,
     IMAGE + '<float[4] s = {1, 1, 2.5, 3}> {y = Resize<mode="linear">(x, s)}'),
    ("resize_with_named_modes", 10, 11,
     IMAGE + "<float[4] s = {1, 1, 1.7, 2.6}> {y = Resize(x, s)}"),
    ("resize_without_named_modes", 13, 10,
     IMAGE + f'<float[4] s = {{1, 1, 0.6, 2}}> {{y = Resize<mode="linear", {RESIZE}>(x, "", s)}}'),
    ("resize_every_axis", 18, 13,
     IMAGE + '<float[2] s = {2, 0.5}> {y = Resize<axes=[-1, 2]>(x, "", s)}'),
    ("resize_every_axis", 18, 13,
     IMAGE + '<int64[1] s = {7}> {y = Resize<axes=[2]>(x, "", "", s)}'),
    *(("softmax_over_flattened", 11, 13, f"(float[a,3,{n}] x) => ({Y3} y)"
       "{y = Softmax<axis=-2>(x)}") for n in (2, "c")),
    *(("softmax_over_one_axis", 13, 11, f"(float[a,3,{n}] x) => ({Y3} y)"
       "{y = Softmax<axis=-2>(x)}") for n in (2, "c")),
    ("dft_axis", 20, 17,
     f'(float[a,b,c,1] x) => ({Y4} y) <int64 a = {{0}}> {{y = DFT(x, "", a)}}'),
    ("output_type_as_zero_point", 21, 13,
     "(float[a] x) => (int8[?] y) <float s = {0.1}, int8 z = {5}>"
     "{y = QuantizeLinear<output_dtype=3>(x, s, z)}"),
    ("dropout_for_inference", 13, 9,
     f"({F2} x) => ({Y2} y) <float r = {{0.3}}, bool t = {{0}}> {{y = Dropout(x, r, t)}}"),
    ("layer_norm_by_reductions", 17, 13,
     f"({F2} x, float[b] s) => ({Y2} y, {Y2} m) {{y, m = LayerNormalization(x, s)}}"),
    ("layer_norm_by_reductions", 17, 13,
     f"({F2} x, {F2} s) => ({Y2} y) {{y = LayerNormalization<axis=0>(x, s)}}"),
]  # fmt: skip

# Operators that are written anew in older ones. test_decompositions.py tries their settings.
KEPT += [
    ("grid_sample_by_gathering", 16, 11,
     f"({F4} x, float[n,3,w,2] g) => ({Y4} y) {{y = GridSample(x, g)}}"),
    ("grid_sample_by_gathering", 20, 16,
     "(float[n,2,d,h,w] x, float[n,2,3,w,3] g) => (float[?,?,?,?,?] y) {y = GridSample(x, g)}"),
    ("attention_by_its_parts", 23, 22,
     HEADS + f") => ({Y4} y) {{y = Attention<scale=0.3, is_causal=1>(q, k, v)}}"),
    ("attention_as_its_kernel", 24, 25,
     HEADS + f", float[h,h] m) => ({Y4} y) {{y = Attention(q, k, v, m)}}"),
    ("celu_by_exp", 12, 11, SAME3 + "{y = Celu<alpha=2.0>(x)}"),
    ("log_sum_exp_by_maximum", 13, 28, SAME3 + "{y = ReduceLogSumExp<axes=[1]>(x)}"),
    ("mean_variance_by_reductions", 9, 8,
     IMAGE + "{y = MeanVarianceNormalization<axes=[0, 2]>(x)}"),
    ("einsum_by_products", 12, 9, PAIR + '{y = Einsum<equation="bij,bkj->bik">(x, z)}'),
    ("stft_by_convolution", 17, 9,
     f"(float[a,b,1] x, float[4] w) => ({Y4} y) <int64 n = {{1}}> {{y = STFT(x, n, w)}}"),
    ("roi_align_by_shifted_boxes", 16, 10,
     IMAGE + "<float[1,4] r = {0, 0, 2, 3}, int64[1] i = {0}> {y = RoiAlign(x, r, i)}"),
    *(("dequantise_by_scaling", source, target,
       f"(int8[a,2] x, float{shape} s, int8{shape} z) => ({Y2} y)"
       "{y = DequantizeLinear(x, s, z)}")
      for source, target, shape in [(13, 11, "[2]"), (10, 9, "")]),
    ("quantise_by_rounding", 13, 11,
     "(float[a,2] x, float[2] s, int8[2] z) => (int8[?,?] y) {y = QuantizeLinear(x, s, z)}"),
    *(("scatter_without_reduction", source, 11,
       f"({F2} x, {updates} u) => ({Y2} y) <int64[3,1] i = {{1, -1, 1}}>"
       f'{{y = {op}<reduction="{reduction}">(x, i, u)}}')
      for op, updates in [("ScatterElements", "float[3,1]"), ("ScatterND", "float[3,b]")]
      for source, reduction in [(16, "add"), (18, "max")]),
]  # fmt: skip

# onnxruntime cannot run these originals, so the reference evaluator runs both models.
KEPT_WITHOUT_A_KERNEL = [
    ("attention_by_its_parts", 24, 23,
     HEADS + f", float[h,3] m) => ({Y4} y) {{y = Attention(q, k, v, m)}}"),
    ("inline", 28, 24, PAIR + "{y = SwiGLU<alpha=0.5>(x, z)}"),
    ("inline", 29, 20, "() => (uint8[?] y) <uint8[5] x = {1, 3, 0, 2, 3}> {y = Pack<bits=2>(x)}"),
    ("inline", 29, 20, "(uint8[2] x) => (uint8[?] y) <int64 n = {7}> {y = Unpack<bits=2>(x, n)}"),
]  # fmt: skip
