# Where a release with its default settings departs from the same release with oneDNN off.
registry: paddle-onednn
rules:
  # First, since it changes the shapes that the other rewrites work with.
  - name: channels-last
    ops: {program: conv2d, pir: conv2d}
    also:
      program: [
        affine_channel, batch_norm, bilinear_interp, bilinear_interp_v2, conv2d_transpose, conv3d,
        conv3d_transpose, depthwise_conv2d, depthwise_conv2d_transpose, lp_pool2d, lrn,
        nearest_interp, nearest_interp_v2, pad3d, pool2d, pool3d, prelu, trilinear_interp_v2,
      ]
      pir: [
        affine_channel, batch_norm, bilinear_interp, conv2d_transpose, conv3d, conv3d_transpose,
        depthwise_conv2d, depthwise_conv2d_transpose, lp_pool2d, lrn, nearest_interp, pad3d, pool2d,
        pool3d, prelu, trilinear_interp,
      ]
    <<: &channels-last
      effect: differs
      summary: after an operator with channels last, oneDNN's other operators confuse the axes
      direction: always
      when: [&is-float32 {input: 0, of: dtype, eq: float32}, {test: has_channels_last}]
      up: [{do: rewrite, name: channels_first}]
    unless: [{test: meets_no_other_kernel}]

  # oneDNN has no kernel for these, and the result of a transpose reaches them in order.
  - name: channels-last-between-kernels
    ops: {program: pixel_shuffle, pir: pixel_shuffle}
    also:
      program: [bicubic_interp_v2, channel_shuffle, group_norm, pixel_unshuffle, temporal_shift]
      pir: [bicubic_interp, channel_shuffle, group_norm, pixel_unshuffle, temporal_shift]
    <<: *channels-last
    unless: [{any_of: [{test: meets_no_other_kernel}, {test: follows_one_transpose}]}]

  - name: prelu-with-channels-last
    ops: {pir: prelu}
    effect: fails
    summary: oneDNN looks for the channels on the second axis
    direction: always
    when: [*is-float32, {test: has_channels_last}]
    up: [{do: rewrite, name: channels_first}]

  - name: interpolation-throws
    ops: {pir: bilinear_interp}
    also: {pir: [nearest_interp]}
    effect: fails
    summary: oneDNN cannot read the scale of an interpolation, even if there is none
    says: ConvertPirAttribute2RuntimeAttribute not support [pir::ArrayAttribute<pir::DoubleAttribute>]
    since: 3.3.0
    direction: always
    when: [{input: 0, of: dtype, ne: float64}]
    up: &in-float64 [{do: rewrite, name: compute_in_float64}]

  - name: interpolation-samples-elsewhere
    ops: {program: bilinear_interp_v2}
    also: {program: [nearest_interp_v2]}
    <<: &sampling
      effect: differs
      summary: >-
        oneDNN ignores align_corners and align_mode and takes its step from the two sizes, so it
        can sample other points
      direction: always
      when: &float32 [{input: 0, of: dtype, eq: float32}]
      unless: [{test: samples_pixel_centres}]
      up: *in-float64

  - name: interpolation-samples-elsewhere-in-pir
    ops: {pir: bilinear_interp}
    also: {pir: [nearest_interp]}
    aliases: {pir: {Scale: scale_tensor, SizeTensor: size_tensor, OutSize: out_size}}
    <<: *sampling
    until: 3.3.0

  - name: leaky_relu-after-convolution
    ops: {pir: leaky_relu}
    effect: fails
    summary: the Predictor crashes when it fuses a leaky_relu into the convolution before it
    says: Segmentation fault
    since: 3.3.0
    direction: always
    when: [{attr: negative_slope, gt: 0}, {test: follows_convolution}]
    up: &apart [{do: rewrite, name: copy_input}]

  - name: leaky_relu-after-product
    ops: {pir: leaky_relu}
    effect: fails
    summary: the Predictor crashes when it fuses a leaky_relu into a product that has other parts too
    says: Segmentation fault
    since: 3.3.0
    direction: always
    when:
      - {attr: negative_slope, gt: 0}
      - any_of: [{test: follows_a_product_and_a_sum}, {test: follows_a_fused_product}]
    up: *apart

  - name: second-activation-replaces-the-first
    ops: {program: sigmoid, pir: sigmoid}
    also:
      program: [
        abs, clip, gelu, hard_sigmoid, hard_swish, leaky_relu, mish, relu, relu6, sqrt, swish, tanh,
      ]
      pir: [abs, clip, gelu, hardsigmoid, hardswish, leaky_relu, mish, relu, relu6, sqrt, swish, tanh]
    effect: differs
    summary: it can be fused into the layer before, in place of the activation that is already there
    direction: always
    when: [*is-float32, {test: follows_a_fused_activation}]
    up: *apart

  - name: relu-of-a-shared-batch_norm
    ops: {program: relu}
    effect: fails
    summary: it is fused into the batch_norm before it, whose result another operator still needs
    direction: always
    when: [*is-float32, {test: follows_a_shared_batch_norm}]
    up: *apart

  - name: scale-after-a-linear-layer
    ops: {program: scale}
    <<: &left-out
      effect: differs
      summary: it is fused into the linear layer before it, which with four axes leaves it out
      direction: always
      up: *apart
    when:
      - *is-float32
      - &four-axes {input: 0, of: rank, gt: 3}
      - {attr: bias, eq: 0}
      - {test: follows_a_linear_layer}
    unless: [{test: is_plain_copy}]

  - name: linear-layer-of-five-axes
    ops: {program: matmul_v2}
    effect: fails
    summary: with the activation after it, it becomes a linear layer that takes at most four axes
    until: 3.0.0
    direction: always
    when: [*is-float32, {input: 0, of: rank, gt: 4}, {test: takes_in_an_activation}]
    up: [{do: rewrite, name: copy_output}]

  - name: dropout-after-a-linear-layer
    ops: {program: dropout}
    <<: *left-out
    when: [*is-float32, *four-axes, {test: scales_in_inference}, {test: follows_a_linear_layer}]

  - name: round-ties-to-even
    <<: &ties
      ops: {program: round, pir: round}
      effect: differs
      summary: oneDNN rounds ties to the even number, and this release otherwise away from zero
      until: 3.1.0
      direction: always
      undoes: round-ties
      down: [{do: rewrite, name: round_as_saved, args: {ties: even}}]
    when: *float32
    unless: [{attr: decimals, ne: 0}]
    up: *in-float64

  # In float64, other numbers would be ties.
  - name: round-ties-to-even-with-decimals
    <<: *ties
    when: [{input: 0, of: dtype, eq: float32}, {attr: decimals, ne: 0}]
    up: [{do: rewrite, name: round_as_saved}]

  # From 10 on, the two agree to within 5e-6 of the result.
  - name: softplus-ignores-threshold
    ops: {program: softplus, pir: softplus}
    effect: differs
    summary: oneDNN ignores the threshold, which shows if that is under 10
    direction: always
    when: [{input: 0, of: dtype, eq: float32}, {attr: threshold, lt: 10}]
    up: *in-float64

  - name: softplus-before-activation
    ops: {program: softplus}
    effect: fails
    summary: it is fused with the activation after it, into an operator that this release lacks
    says: Operator (fused_softplus) is not registered
    since: 3.0.0
    until: 3.3.0
    direction: always
    when: [{test: feeds_only_an_activation}]
    up: &unfused [{do: rewrite, name: copy_output}]

  - name: pad-overruns
    ops: {program: pad, pir: pad}
    effect: fails
    summary: oneDNN can write past the end of the result, and the Predictor then crashes or hangs
    direction: always
    when: *float32
    up: *in-float64

  - name: divide-swaps-operands
    ops: {program: elementwise_div}
    <<: &swapping
      effect: differs
      summary: if the dividend has fewer elements than the divisor, oneDNN can swap the two
      direction: always
      when: [*is-float32, {test: first_operand_may_be_smaller}]
      up: *in-float64

  - name: divide-swaps-operands-in-pir
    ops: {pir: divide}
    <<: *swapping
    until: 3.3.0

  - name: fused-divide-swaps-operands
    ops: {pir: divide}
    <<: *swapping
    since: 3.3.0
    when:
      - *is-float32
      - {test: first_operand_may_be_smaller}
      - {test: precedes_a_scale_or_an_activation}

  - name: fusion-forgets-axis
    ops: {program: elementwise_add}
    also: {program: [elementwise_sub, elementwise_mul, elementwise_div]}
    effect: fails
    summary: it is fused with the operator after it, and then broadcasts without regard to axis
    says: Broadcast dimension mismatch
    since: 3.0.0
    direction: always
    when:
      - {input: 0, of: dtype, eq: float32}
      - {test: axis_shifts_second_operand}
      - any_of: [{test: feeds_only_an_activation}, {test: feeds_only_a_scale}]
    up: *unfused

  - name: float64-before-activation
    ops: {program: elementwise_add}
    also:
      program: [
        elementwise_sub, elementwise_mul, conv2d, depthwise_conv2d, matmul, matmul_v2, softplus,
      ]
    effect: fails
    summary: it is fused with the activation after it, though oneDNN has no kernel for this type
    says: oneDNN activation fuses require use_mkldnn=True
    direction: always
    when:
      - &other-type {input: 0, of: dtype, one_of: [float64, float16, int32, int64, bool, complex64]}
      - {test: feeds_only_an_activation}
    up: *unfused

  - name: fusion-of-other-types
    ops: {program: batch_norm, pir: add}
    also:
      pir: [
        subtract, multiply, divide, batch_norm, conv2d, depthwise_conv2d, matmul, softplus, transpose,
      ]
    effect: differs
    summary: >-
      a neighbour is fused into it though oneDNN has no kernel for this type, and the two then fail
      or the neighbour is left out
    direction: always
    when:
      - any_of: [*other-type, {input: y, of: dtype, one_of: [float64, int32, int64]}]
      - {test: is_fused_with_a_neighbour}
    up: &isolated [{do: rewrite, name: copy_operands_and_output}]

  - name: fused-product-of-other-types
    ops: {program: matmul_v2}
    also: {program: [matmul]}
    effect: fails
    summary: the reshape and transpose before it are fused into it, though oneDNN lacks this type
    says: There are no kernels which are registered in the fused_matmul operator
    direction: always
    when: [*other-type, {test: follows_a_reshape_and_a_transpose}]
    up: *isolated

  - name: fused-clip-ignores-tensors
    ops: {program: clip}
    effect: differs
    summary: it is fused into the operator before it, which ignores bounds that are tensors
    direction: always
    when:
      - {input: 0, of: dtype, eq: float32}
      - any_of: [{input: Min, present: true}, {input: Max, present: true}]
      - {test: follows_a_fusing_operator}
    up: *apart

  - name: attention-needs-avx512
    ops: {program: softmax}
    effect: fails
    summary: this attention is fused into a kernel that crashes on a processor without AVX-512
    says: Illegal instruction
    until: 3.0.0
    direction: always
    when: [*is-float32, {test: attends_to_slices_of_one_tensor}]
    up: *apart

  - name: vector-taken-for-a-bias
    ops: {pir: add}
    effect: fails
    summary: a vector added to a convolution's last axis is taken for the bias of its channels
    direction: always
    when: [*is-float32, {test: adds_a_vector_to_a_convolution}]
    up: *apart

  - name: transpose-with-negative-axes
    ops: {program: transpose2, pir: transpose}
    aliases: {pir: {axis: perm}}
    effect: fails
    summary: the Predictor can crash on a transpose with negative axes
    direction: always
    when: [*is-float32, {attr: axis, lt: 0}]
    up: [{do: rewrite, name: count_axes_from_the_front}]

  - name: shared-result-overwritten
    ops: {pir: log}
    also:
      pir: [
        acos, acosh, addmm, affine_channel, asin, asinh, atan, atanh, baddbmm, bce_loss,
        bitwise_and, bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor,
        ceil, copysign, cos, cosh, cross_entropy_with_softmax, cumprod, cumsum, digamma, equal, erf,
        erfinv, expm1, fill, fill_diagonal, fill_diagonal_tensor, floor, floor_divide, gammaincc,
        gammaln, greater_equal, greater_than, hardtanh, i0, increment, index_add,
        index_elementwise_put, index_elementwise_put_with_tensor, index_put, lerp, less_equal,
        less_than, lgamma, log10, log1p, log2, logical_and, logical_not, logical_or, logical_xor,
        logit, lu, masked_fill, not_equal, polygamma, pow, put_along_axis, reciprocal, remainder,
        renorm, rint, rsqrt, scatter, set_value, set_value_with_tensor,
        sigmoid_cross_entropy_with_logits, silu, sin, sinh, square, tan, thresholded_relu, tril,
        triu, trunc, trunc_divide, where,
        # These only for the types that oneDNN lacks.
        abs, add, clip, divide, elu, exp, leaky_relu, multiply, relu, round, scale, sigmoid, softmax,
        sqrt, subtract, tanh,
      ]
    <<: &in-place
      effect: differs
      summary: the Predictor can run it in place, on a result of oneDNN that another operator reads too
      direction: always
      up: [{do: rewrite, name: detach_operands}]
    when: [{test: overwrites_a_shared_result}]

  - name: shared-result-overwritten-by-dropout
    ops: {pir: dropout}
    <<: *in-place
    since: 3.3.0
    when: [{test: scales_in_inference}, {test: overwrites_a_shared_result}]

  - name: slice-of-blocked-channels
    ops: {pir: slice}
    also: {pir: [split, split_with_num]}
    effect: fails
    summary: oneDNN cannot cut every part out of the result of a transposed convolution
    direction: always
    when: [*is-float32, {test: follows_an_unstrided_transposed_convolution}]
    up: [{do: rewrite, name: detach_operands}]

  - name: cast-of-blocked-channels
    ops: {program: cast, pir: cast}
    effect: differs
    summary: oneDNN loses most of the result of a transposed convolution as it casts it
    direction: always
    when:
      - *is-float32
      - {output: 0, of: dtype, one_of: [float32, bfloat16]}
      - {test: follows_an_unstrided_transposed_convolution}
    up: [{do: rewrite, name: detach_operands}]

  - name: fusion-keeps-the-wrong-shape
    ops: {pir: transpose}
    also: {pir: [multiply]}
    effect: fails
    summary: it is fused with a reshaping, whose shape a later operator then misses
    says: The type ... of outputs[0][0] must be equal to
    direction: always
    when: [*is-float32, {test: fusion_misleads_a_reader}]
    up: *isolated

  - name: fused-product-with-itself
    ops: {program: matmul_v2}
    also: {program: [matmul]}
    effect: fails
    summary: the reshape and transpose before it are fused into one operand, and lost to the other
    says: The variable Y is not found
    direction: always
    when: [{test: operands_are_one_tensor}, {test: follows_a_reshape_and_a_transpose}]
    up: *isolated

  - name: product-misreads-layout
    ops: {program: matmul_v2, pir: matmul}
    also: {program: [matmul]}
    effect: differs
    summary: oneDNN reads the result of a convolution as if its channels came first in memory
    direction: always
    when: [*is-float32, {test: operand_has_a_convolutions_layout}]
    up: [{do: rewrite, name: detach_operands, args: {ports: [0, 1]}}]

  - name: transposed-vector
    ops: {program: matmul_v2, pir: matmul}
    effect: fails
    summary: oneDNN transposes a vector if the product says so, which Paddle otherwise ignores
    direction: always
    when: [*is-float32, {test: transposes_a_vector}]
    up: [{do: rewrite, name: leave_vectors_unturned}]

  - name: further-results-unwritten
    ops: {program: batch_norm, pir: batch_norm}
    also: {program: [lrn, fusion_gru, fusion_lstm], pir: [lrn]}
    effect: differs
    summary: oneDNN computes the main result only, and the model reads another
    direction: always
    when: [*is-float32, {test: further_result_is_used}]

  - name: filter-is-cached
    ops: {program: conv2d, pir: conv2d}
    also:
      program: &convolutions [depthwise_conv2d, conv2d_transpose, conv3d]
      pir: *convolutions
    effect: differs
    summary: oneDNN keeps the filter of the first run, though this one depends on the model's inputs
    direction: always
    when: [*is-float32, {test: second_operand_depends_on_inputs}]
    up: *in-float64

  - name: matrix-is-cached
    ops: {pir: matmul}
    effect: differs
    summary: it becomes a linear layer that keeps the matrix of the first run, though this one varies
    direction: always
    when:
      - *is-float32
      - {input: 1, of: rank, eq: 2}
      - {test: feeds_only_a_bias}
      - {test: second_operand_depends_on_inputs}
    up: *unfused

  - name: pooling-refuses-padding
    ops: {program: pool2d, pir: pool2d}
    effect: fails
    summary: with ceil_mode, oneDNN refuses uneven padding, and an average of padding alone
    says: could not create a descriptor for a pooling forward propagation primitive
    direction: always
    when: [*is-float32, {attr: ceil_mode, eq: true}, {test: window_misses_the_image}]
    up: *in-float64

  - name: pooling-with-negative-padding
    ops: {program: pool2d, pir: pool2d}
    effect: fails
    summary: oneDNN refuses most negative padding
    direction: always
    when: [*is-float32, {attr: paddings, lt: 0}]
    up: *in-float64

  - name: average-of-a-short-window
    ops: {program: pool2d, pir: pool2d}
    effect: differs
    summary: oneDNN divides by the whole window even where the last one is cut short
    direction: always
    when:
      - *is-float32
      - {attr: pooling_type, eq: avg}
      - {attr: exclusive, eq: false}
      - {test: window_is_cut_short}
    up: *in-float64

  - name: layer_norm-of-several-axes
    ops: {pir: layer_norm}
    effect: fails
    summary: oneDNN normalises the last axis only
    says: MKL-DNN Layer Norm supports only last logical axis
    direction: always
    when: [*is-float32, {test: normalises_several_axes}]
    up: *in-float64

  - name: layer_norm-of-weights
    ops: {pir: layer_norm}
    effect: fails
    summary: it is worked out in advance, and oneDNN leaves out the statistics that this expects
    says: Tensor holds no memory
    direction: always
    when: [*is-float32, {test: is_folded}]
    up: *in-float64

  - name: average-of-padding-alone
    ops: {program: pool2d, pir: pool2d}
    effect: fails
    summary: oneDNN refuses an average whose padding is as long as its window
    says: could not create a descriptor for a pooling forward propagation primitive
    direction: always
    when: [*is-float32, {attr: pooling_type, eq: avg}, {test: pads_a_whole_window}]
    up: *in-float64

  - name: six-axes
    ops: {program: prelu, pir: prelu}
    also: {program: [layer_norm], pir: [layer_norm]}
    effect: fails
    summary: oneDNN refuses a result of so many axes
    direction: always
    when: [{output: 0, of: dtype, eq: float32}, {output: 0, of: rank, gt: 5}]
    up: *in-float64

  - name: stack-of-six-axes
    ops: {program: stack, pir: stack}
    effect: fails
    summary: oneDNN refuses a result of so many axes
    direction: always
    when: [{test: operands_are_float32}, {output: 0, of: rank, gt: 6}]

  - name: seven-axes
    ops: {program: scale, pir: scale}
    also:
      program: [
        abs, clip, concat, elementwise_add, elementwise_div, elementwise_mul, elementwise_sub, elu,
        exp, expand_v2, flatten_contiguous_range, gelu, hard_swish, leaky_relu, log_softmax, matmul,
        matmul_v2, mish, reduce_max, reduce_mean, reduce_min, reduce_sum, relu, relu6, reshape2,
        round, sigmoid, softmax, softplus, split, sqrt, squeeze2, sum, swish, tanh, transpose2,
      ]
      pir: [
        abs, add, add_n, clip, concat, divide, elu, exp, expand, flatten, gelu, hardswish, leaky_relu,
        log_softmax, matmul, max, mean, min, mish, multiply, relu, relu6, reshape, round, sigmoid,
        softmax, softplus, split, split_with_num, sqrt, squeeze, subtract, sum, swish, tanh, transpose,
      ]
    effect: fails
    summary: oneDNN cannot take in a tensor of more than six axes
    says: could not construct a memory descriptor using a format tag
    direction: always
    when: [{test: takes_in_many_axes}]

  - name: sum-stretches-a-product
    ops: {program: elementwise_add, pir: add}
    effect: differs
    summary: it is fused into the product before it, and the result keeps the product's shape
    direction: always
    when: [*is-float32, {test: stretches_a_product}]
    up: *in-float64

  - name: log_softmax-has-no-floor
    ops: {program: log_softmax, pir: log_softmax}
    effect: differs
    summary: the ordinary kernel takes an input as at most 64 below the largest, and oneDNN does not
    direction: always
    when: *float32
    up: *in-float64

  - name: sum-ignores-dtype
    ops: {program: reduce_sum, pir: sum}
    effect: differs
    summary: oneDNN gives float32, whatever type is asked for
    direction: always
    when: [*is-float32, {output: 0, of: dtype, ne: float32}, {test: may_reduce_the_last_axis}]
    up: [{do: rewrite, name: cast_before_summing}]

  - name: split-with-an-open-section
    ops: {program: split, pir: split}
    effect: differs
    summary: oneDNN takes a section of -1 at its word, and cuts the later ones from the wrong place
    direction: always
    when: [*is-float32, {test: leaves_an_early_section_open}]
    up: [{do: rewrite, name: spell_out_sections}]

  - name: expand-keeps-the-wrong-size
    ops: {program: expand_v2}
    effect: fails
    summary: where axes are added, oneDNN takes a size of -1 from the wrong axis
    direction: always
    when: [*is-float32, {test: keeps_a_size_while_adding_axes}]
    up: *in-float64

  - name: negative-padding
    ops: {pir: pad3d}
    effect: fails
    summary: oneDNN cannot crop
    direction: always
    when: [*is-float32, {input: paddings, of: value, lt: 0}]
    up: *in-float64

  - name: scalar-becomes-a-vector
    ops: {program: slice, pir: slice}
    also: {program: [matmul_v2], pir: [matmul]}
    effect: differs
    summary: oneDNN gives the shape [1] to a result that should have no dimension
    direction: always
    when: [*is-float32, {output: 0, of: rank, eq: 0}]
    up: *in-float64

  - name: scalar-refused
    ops: {program: squeeze2, pir: squeeze}
    also: {program: [flatten_contiguous_range, sum], pir: [flatten, add_n]}
    effect: fails
    summary: oneDNN refuses an input without dimensions
    direction: always
    when: [{test: operands_are_float32}, {test: operands_have_no_dimension}]
    up: *in-float64

  - name: scalar-constant-unreadable
    ops: {program: fill_constant}
    effect: fails
    summary: oneDNN describes a constant without dimensions in a way that its own kernels refuse
    says: could not reshape a memory descriptor
    direction: always
    when:
      - {output: 0, of: dtype, eq: float32}
      - {output: 0, of: rank, eq: 0}
      - {test: feeds_a_kernel_of_onednn}
    up: [{do: rewrite, name: constant_in_float64}]

  - name: empty-tensors-refused
    ops: {program: concat, pir: scale}
    also:
      program: [abs, exp, flatten2, hard_swish, reshape2, slice, split, stack, sum]
      pir: [
        abs, clip, concat, conv2d, conv3d, depthwise_conv2d, elu, exp, fc, flatten, gelu, layer_norm,
        leaky_relu, log_softmax, lrn, pad3d, pool2d, relu, relu6, sigmoid, slice, softmax, softplus,
        split, split_with_num, sqrt, squeeze, stack, swish, tanh, transpose, add_n, reshape,
      ]
    <<: &empties
      effect: fails
      summary: its input can be an empty tensor, which oneDNN refuses
      direction: always
      when: [{test: operands_are_float32}, {test: input_can_be_empty}]
      unless: [{test: is_plain_copy}]
      up: *in-float64

  - name: empty-tensors-refused-by-linear-layers
    ops: {pir: matmul}
    <<: *empties
    since: 3.1.0
    when: [*is-float32, {test: feeds_only_a_bias}, {test: input_can_be_empty}]

  - name: empty-tensors-refused-by-activations
    ops: {program: relu}
    also: {program: [elu, gelu, leaky_relu, relu6, sigmoid, sqrt, swish, tanh]}
    <<: *empties
    since: 3.1.0

  - name: empty-slice-refused
    ops: {program: slice, pir: slice}
    <<: *empties
    summary: oneDNN refuses a slice that holds nothing
    when: [*is-float32, {test: result_is_empty}]

  - name: empty-results-refused
    ops: {pir: set_value}
    also: {pir: [bilinear_interp, conv2d_transpose, exponential, increment, pool2d, while]}
    effect: fails
    summary: the Predictor fails on this operator's empty result
    direction: always
    when: [{test: result_is_empty}]

  - name: empty-tensors-refused-by-3.0
    ops: {pir: add}
    also: {pir: [subtract, multiply, divide, hardswish, matmul, mish, sum]}
    <<: *empties
    until: 3.1.0

  - name: bytes-saturate
    ops: {pir: add}
    also: {pir: [subtract, multiply, scale]}
    <<: &saturating
      effect: differs
      summary: oneDNN stops at the ends of an 8-bit integer's range, where Paddle wraps round
      direction: always
      when: [{input: 0, of: dtype, one_of: [int8, uint8]}]
      unless: [{test: is_plain_copy}]
      up: [{do: rewrite, name: compute_in_int32}]

  - name: bytes-saturate-in-scale
    ops: {program: scale}
    <<: *saturating
    since: 3.0.0

  - name: interpolation-of-other-types
    ops: {program: nearest_interp_v2, pir: nearest_interp}
    also: {program: [bilinear_interp_v2], pir: [bilinear_interp]}
    effect: fails
    summary: oneDNN refuses to interpolate float16, and gives other values for uint8
    direction: always
    when: [{input: 0, of: dtype, one_of: [float16, uint8]}]
    up: *in-float64

  - name: bfloat16-needs-avx512
    ops: {program: scale, pir: scale}
    also:
      program: [
        elementwise_add, elementwise_sub, elementwise_mul, elementwise_div, expand_v2, reduce_sum,
        nearest_interp_v2, bilinear_interp_v2,
      ]
      pir: [add, subtract, multiply, divide, sum, nearest_interp, bilinear_interp]
    effect: fails
    summary: oneDNN refuses bfloat16 on a processor without AVX-512
    direction: always
    when: [{input: 0, of: dtype, eq: bfloat16}]
    unless: [{test: is_plain_copy}]

  - name: cast-rounds-to-bfloat16
    ops: {program: cast}
    effect: differs
    summary: oneDNN rounds to the nearest bfloat16, and this release otherwise drops the digits
    until: 3.0.0
    direction: always
    when: [*is-float32, {output: 0, of: dtype, eq: bfloat16}]

  - name: product-of-several-heads
    ops: {program: matmul}
    effect: fails
    summary: oneDNN wants a head_number of 1
    until: 3.0.0
    direction: always
    when: [*is-float32, {attr: head_number, ne: 1}]

  - name: zero-times-nan-with-onednn
    ops: {program: matmul}
    effect: differs
    engine: a NaN or an infinity in its input
    summary: with alpha 0, oneDNN turns a NaN into NaN, and this release otherwise into 0
    until: 3.0.0
    direction: always
    when: [*is-float32, {attr: alpha, eq: 0}]

  - name: prior_box-of-float64
    ops: {program: prior_box}
    effect: fails
    summary: it is run on oneDNN, which lacks this type
    until: 3.0.0
    direction: always
    when: [{input: Image, of: dtype, eq: float64}]

  - name: gru-ignores-origin_mode
    ops: {program: fusion_gru}
    effect: differs
    summary: oneDNN gives other results with origin_mode
    direction: always
    when: [*is-float32, {attr: origin_mode, eq: true}]

  - name: kernels-of-onednn
    ops: {program: relu, pir: relu}
    also:
      program: [
        brelu, clip, exp, fc, fusion_gru, fusion_lstm, hard_sigmoid, leaky_relu, log_softmax, lrn,
        pool2d, reduce_max, reduce_min, relu6, softmax, sqrt, bilinear_interp_v2, elu, gelu, tanh,
      ]
      pir: [
        clip, exp, fc, hardsigmoid, leaky_relu, log_softmax, lrn, pool2d, max, min, relu6, softmax, sqrt,
        bilinear_interp, elu, gelu, tanh,
      ]
    effect: differs
    engine: a NaN or an infinity in its input
    summary: oneDNN treats NaN and infinities otherwise than the ordinary kernels
    direction: always
    when: *float32
