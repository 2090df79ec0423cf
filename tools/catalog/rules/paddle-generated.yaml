# Changes that only the generated sweep shows: rare settings, further results, half precision and
# empty tensors. conformance/paddle/test_generated.py measures them on the real releases.
registry: paddle
rules:
  - name: quantised-range
    ops: {program: quantize_linear}
    also: {program: [dequantize_linear]}
    effect: differs
    summary: the range of the integers comes from bit_length before 3.0.0, and from qmax from then on
    after: 2.6.2
    since: 3.0.0
    when: [{test: qmax_contradicts_bit_length}]
    explains: [qmin, qmax]
    up: [{do: rewrite, name: qmax_from_bit_length}]
    down: [{do: rewrite, name: bit_length_from_qmax}]

  - name: flatten2-needs-xshape
    ops: {program: flatten2}
    effect: fails
    summary: Paddle 3 crashes without the output XShape, which Paddle 2 leaves out as it saves
    after: 2.6.2
    since: 3.0.0
    direction: always
    when: [{output: XShape, present: false}]
    up: [{do: rewrite, name: restore_unused_outputs, args: {outputs: [XShape]}}]

  - name: gru-needs-batch-outputs
    ops: {program: gru}
    effect: fails
    summary: Paddle 3 crashes without the intermediate outputs, which Paddle 2 leaves out as it saves
    after: 2.6.2
    since: 3.0.0
    direction: always
    when: [{output: BatchGate, present: false}]
    up:
      - do: rewrite
        name: restore_unused_outputs
        args: {outputs: [BatchGate, BatchResetHiddenPrev, BatchHidden]}

  - name: lu-status-shape
    ops: {program: lu}
    effect: differs
    summary: for one matrix, the third result has the shape [1] before 3.0.0, and no dimension later
    after: 2.6.2
    since: 3.0.0
    when: [{test: status_of_one_matrix_is_used}]
    up: &status [{do: rewrite, name: status_in_saved_shape}]
    down: *status

  - name: matmul-of-several-heads
    ops: {program: matmul}
    effect: differs
    summary: Paddle 2 splits the product into head_number parts, which Paddle 3 ignores
    after: 2.6.2
    since: 3.0.0
    when: [{attr: head_number, gt: 1}]

  - name: linear-interpolation-of-bytes
    ops: {program: linear_interp_v2, pir: linear_interp}
    also: {program: [linear_interp]}
    effect: differs
    summary: linear interpolation of uint8 gives other values from 3.3.0 on
    since: 3.3.0
    when: [{input: 0, of: dtype, eq: uint8}]

  - name: lstsq-residuals
    ops: {program: lstsq, pir: lstsq}
    effect: differs
    summary: the residuals and singular values that a driver does not compute have another shape
    after: 3.0.0
    since: 3.2.2
    when: [{attr: driver, none_of: [gelsd]}]

  - name: isinf-of-bfloat16
    ops: {program: isinf_v2, pir: isinf}
    effect: differs
    summary: other bfloat16 values count as infinite
    after: 3.2.2
    since: 3.3.1
    when: [{input: 0, of: dtype, eq: bfloat16}]

  - name: float16-sums
    ops: {program: index_add, pir: index_add}
    also: {program: [sum, trace, reduce_sum], pir: [add_n, trace, sum]}
    effect: differs
    summary: each float16 term is rounded from 3.2.0 on, which can add up to more than the last place
    since: 3.2.0
    when: [{any_of: [{test: operands_are_float16}, {output: 0, of: dtype, eq: float16}]}]

  - name: float16-sum-last-place
    ops: {program: reduce_sum, pir: sum}
    effect: differs
    engine: float16, and there only in the last place
    summary: the terms are added in another order from 3.1.0 on
    since: 3.1.0
    when: &half [{input: 0, of: dtype, eq: float16}]

  - name: equality-of-complex-numbers
    ops: {program: equal, pir: equal}
    also: {program: [not_equal], pir: [not_equal]}
    effect: differs
    summary: they count as equal within 1e-8 before 3.1.0, and within 1e-15 from then on
    since: 3.1.0
    when: [{input: 0, of: dtype, one_of: [complex64, complex128]}]

  - name: float16-last-place
    ops: {program: exp, pir: exp}
    also:
      program: [
        atan2, erf, expm1, kron, log, log1p, rrelu, bicubic_interp_v2, bilinear_interp_v2,
        linear_interp_v2, trilinear_interp_v2,
      ]
      pir: [
        atan2, erf, expm1, kron, log, log1p, rrelu, bicubic_interp, bilinear_interp, linear_interp,
        trilinear_interp,
      ]
    effect: differs
    engine: float16, and there only in the last place
    summary: a result's surplus digits are dropped before 3.2.0, and rounded from then on
    since: 3.2.0
    when: *half

  - name: unique-of-nan
    ops: {program: unique, pir: unique}
    summary: each NaN counts as a value of its own from 3.2.0 on
    <<: &warning {effect: differs, engine: a NaN or an infinity in its input}
    since: 3.2.0
    when: [{input: 0, of: dtype, one_of: [float32, float64]}]

  - name: nextafter-of-nan
    ops: {program: nextafter, pir: nextafter}
    summary: the step towards NaN gives NaN from 3.1.0 on
    <<: *warning
    since: 3.1.0

  - name: extremum-of-nan-in-half-precision
    ops: {program: elementwise_max, pir: maximum}
    also: {program: [elementwise_min], pir: [minimum]}
    summary: a NaN in the first operand gives the second operand before 3.1.0, and NaN from then on
    <<: *warning
    since: 3.1.0
    when: [{input: 0, of: dtype, one_of: [float16, bfloat16]}]

  - name: zero-times-nan
    ops: {program: matmul}
    summary: with alpha 0, a NaN gives 0 before 3.0.0, and NaN from then on
    <<: *warning
    after: 2.6.2
    since: 3.0.0
    when: [{attr: alpha, eq: 0}]

  - name: fused-lstm-of-nan
    ops: {program: fusion_lstm}
    summary: a NaN in its input reaches more of the result in 3.0 and 3.1 than before and after
    <<: *warning
    after: 2.6.2
    since: 3.0.0
    until: 3.2.0

  - name: float16-scale
    ops: {program: scale, pir: scale}
    effect: differs
    summary: a float16 result can be two units of the last place away from 3.2.0 on
    since: 3.2.0
    when: *half
    unless: [{test: is_plain_copy}]

  - name: interpolation-size-in-int64
    ops: {program: nearest_interp_v2}
    also: {program: [bilinear_interp_v2]}
    effect: fails
    summary: Paddle 2 reads the size of an interpolation only as int32
    says: The type of data we are trying to retrieve (int32) does not match the type of data (int64)
    until: 3.0.0
    direction: always
    when: [{test: size_is_int64}]
    up: [{do: rewrite, name: sizes_as_int32}]

  - name: box-counts-in-int64
    ops: {program: roi_align}
    <<: &refused-by-2 {effect: fails, after: 2.6.2, since: 3.0.0, direction: down}
    summary: Paddle 2 reads the number of boxes in each image only as int32
    when: [{input: RoisNum, of: dtype, eq: int64}]
    down: [{do: rewrite, name: counts_as_int32}]

  - name: unsqueeze-beyond-six-axes
    ops: {program: unsqueeze2}
    <<: *refused-by-2
    summary: Paddle 2 gives a result at most six axes
    when: [{output: 0, of: rank, gt: 6}]

  - name: linspace-of-nothing
    ops: {program: linspace}
    <<: *refused-by-2
    summary: Paddle 2 wants at least one number
    when: [{input: Num, eq: 0}]

  - name: range-of-nothing
    ops: {program: range}
    <<: *refused-by-2
    summary: Paddle 2 wants the step to lead towards the end
    when: [{test: steps_away_from_its_end}]

  - name: product-of-two-types
    ops: {program: matmul_v2}
    <<: *refused-by-2
    summary: Paddle 2 wants both operands in one type
    when: [{test: operands_differ_in_type}]

  - name: flatten-of-booleans
    ops: {program: flatten_contiguous_range}
    <<: *refused-by-2
    summary: Paddle 2 has no kernel for booleans
    when: [{input: 0, of: dtype, eq: bool}]

  - name: norm-of-a-scalar
    ops: {program: p_norm, pir: p_norm}
    effect: fails
    summary: it reads the length of an axis that its input lacks, and so can fail at random
    direction: always
    when: [{input: 0, of: rank, eq: 0}]

  - name: pooling-to-nothing
    ops: {program: pool3d}
    also: {program: [pool2d]}
    <<: *refused-by-2
    summary: Paddle 2 crashes on a result of size 0
    when: [{test: result_is_empty}]

  - name: empty-tensors-refused-by-2
    ops: {program: matmul_v2}
    also:
      program: [
        deformable_conv_v1, einsum, elementwise_heaviside, elementwise_mul, p_norm, reduce_all,
        reduce_any, strided_slice,
      ]
    <<: *refused-by-2
    summary: Paddle 2 refuses an empty tensor, or gives the result another shape
    when: [{test: input_is_empty}]

  - name: further-results-in-paddle-2
    ops: {program: einsum}
    also:
      program: [
        fake_quantize_dequantize_moving_average_abs_max, fake_quantize_moving_average_abs_max,
        nanmedian, tensor_array_to_tensor,
      ]
    <<: *refused-by-2
    effect: differs
    summary: the model reads a further result, which Paddle 2 leaves out or shapes otherwise
    when: [{test: further_result_is_used}]

  - name: list-of-one-pooling
    ops: {pir: pool2d}
    effect: fails
    summary: the Predictor can fail on a list that holds nothing but this result
    since: 3.1.0
    direction: always
    when: [{attr: pooling_type, eq: max}, {test: fills_a_list_alone}]

  - name: axis-named-twice
    ops: {program: reduce_sum, pir: sum}
    also:
      program: [
        logsumexp, reduce_all, reduce_amax, reduce_amin, reduce_any, reduce_max, reduce_mean,
        reduce_min, reduce_prod,
      ]
      pir: [all, amax, amin, any, logsumexp, max, mean, min, prod]
    effect: fails
    summary: a reduction that names an axis twice is refused from 3.1.0 on
    says: Axis contains duplicate dimensions
    since: 3.1.0
    direction: always
    when: [{test: names_an_axis_twice}]

  - name: too-few-anchors
    ops: {program: generate_proposals_v2}
    effect: fails
    summary: it has fewer anchors than scores, and Paddle 2 reads past them where Paddle 3 refuses
    after: 2.6.2
    since: 3.0.0
    direction: always
    when: [{test: has_too_few_anchors}]

  - name: statistics-without-dimension
    ops: {pir: batch_norm}
    effect: fails
    summary: later releases want the mean as a vector
    after: 3.0.0
    since: 3.3.1
    direction: always
    when: [{input: mean, of: rank, eq: 0}]

  - name: int32-position-in-a-scalar
    ops: {program: arg_max}
    also: {program: [arg_min]}
    effect: fails
    summary: it checks the length of an axis that its input lacks, and so can fail at random
    direction: always
    when: [{input: 0, of: rank, eq: 0}, {attr: dtype, eq: 2}]

  # Paddle saves no such ProgramDesc, but one can be converted from PIR.
  - name: batch_norm-epsilon-out-of-range
    ops: {program: batch_norm}
    effect: fails
    summary: a ProgramDesc's batch_norm wants an epsilon from 0 to 0.001
    direction: always
    when: [{any_of: [{attr: epsilon, gt: 0.001}, {attr: epsilon, lt: 0}]}]

  - name: repeat_interleave-negative-axis
    ops: {program: repeat_interleave}
    aliases: {program: {axis: dim}}
    effect: fails
    summary: with one number of repeats, the Predictor can crash on a negative axis
    direction: always
    when: [{attr: dim, lt: 0}, {input: RepeatsTensor, present: false}]
    up: [{do: rewrite, name: count_axis_from_start}]

  - name: empty-tensors-accepted
    ops: {program: top_k_v2, pir: topk}
    also:
      program: [
        bicubic_interp_v2, bilinear_interp_v2, channel_shuffle, concat, conv3d, conv3d_transpose,
        crop_tensor, cummax, cummin, deformable_conv, depthwise_conv2d, dist, dot, expand_as_v2,
        fft_c2c, fft_c2r, fft_r2c, fractional_max_pool2d, fractional_max_pool3d, frame,
        frobenius_norm, generate_proposals_v2, histogram, index_add, index_put, instance_norm,
        kthvalue, lerp, linear_interp_v2, logical_or, logical_xor, lp_pool2d, lstsq, lu, mode,
        multiplex, nanmedian, nearest_interp_v2, nms, pixel_shuffle, pixel_unshuffle, pool2d,
        reduce_prod, roi_align, roi_pool, segment_pool, graph_send_recv, graph_send_uv, set_value,
        svd, trilinear_interp_v2,
      ]
      pir: [
        bicubic_interp, bilinear_interp, channel_shuffle, concat, conv3d, conv3d_transpose, crop,
        cummax, cummin, deformable_conv, depthwise_conv2d, dist, dot, expand_as, fft_c2c, fft_c2r,
        fft_r2c, fractional_max_pool2d, fractional_max_pool3d, frame, frobenius_norm,
        generate_proposals, histogram, index_add, index_put, instance_norm, kthvalue, lerp,
        linear_interp, logical_or, logical_xor, lp_pool2d, lstsq, lu, mode, multiplex, nanmedian,
        nearest_interp, nms, pixel_shuffle, pixel_unshuffle, pool2d, prod, roi_align, roi_pool,
        segment_pool, send_u_recv, send_uv, set_value_with_tensor, svd, svdvals, trilinear_interp,
        variance,
      ]
    effect: fails
    summary: its input can be an empty tensor, which 3.0.0 refuses
    after: 3.0.0
    since: 3.2.2
    direction: down
    when: &empty [{test: input_may_be_empty}]

  - name: reshape-of-an-empty-tensor
    ops: {program: reshape2, pir: reshape}
    effect: fails
    summary: 3.0.0 cannot give an empty tensor every shape that later releases can
    after: 3.0.0
    since: 3.2.2
    direction: down
    when: [{test: input_is_empty}]

  - name: reshape-of-an-empty-selection
    ops: {program: reshape2}
    <<: *refused-by-2
    summary: its input can be an empty tensor, which Paddle 2 refuses
    when: *empty

  - name: empty-tensors-refused
    ops: {program: top_k}
    also:
      program: [
        bilinear_interp, nearest_interp, bicubic_interp_v2, linear_interp_v2, trilinear_interp_v2,
      ]
    effect: fails
    summary: its input can be an empty tensor, which Paddle 2 accepts and 3.0.0 refuses
    after: 2.6.2
    since: 3.0.0
    until: 3.2.2
    direction: up
    when: *empty

  - name: results-for-empty-tensors
    ops: {program: fill_constant_batch_size_like}
    also: {program: [histogram, sum]}
    effect: differs
    summary: its input can be an empty tensor, for which the result has another shape or type
    after: 2.6.2
    since: 3.0.0
    when: *empty

  - name: stack-of-empty-tensors
    ops: {program: stack}
    effect: fails
    summary: its input can be an empty tensor, which Paddle 2 refuses
    after: 2.6.2
    since: 3.0.0
    direction: down
    when: *empty

  - name: nonzero-of-an-empty-tensor
    ops: {program: where_index, pir: nonzero}
    effect: differs
    summary: its input can be an empty tensor, for which 3.1.0 alone gives indices of another type
    since: 3.1.0
    until: 3.1.1
    direction: always
    when: *empty

  - name: empty-tensors-in-3.1
    ops: {program: matmul_v2, pir: matmul}
    also:
      program: [conv2d, increment, lstsq, pad3d, pool3d, take_along_axis]
      pir: [conv2d, increment, lstsq, pad3d, pool3d, set, take_along_axis]
    <<: &unsettled
      effect: unknown
      summary: what it makes of an empty tensor changed from release to release
      when: [{test: input_is_empty}]
    since: 3.1.0

  - name: empty-tensors-in-3.1.1
    ops: {program: conv2d, pir: conv2d}
    also:
      program: [lstsq, pad3d, pool3d, take_along_axis]
      pir: [lstsq, pad3d, pool3d, set, take_along_axis]
    <<: *unsettled
    since: 3.1.1

  - name: empty-filter
    ops: {program: conv2d, pir: conv2d}
    also: {program: &convolutions [conv2d_transpose, conv3d, depthwise_conv2d], pir: *convolutions}
    effect: unknown
    summary: some releases give stray memory for a filter of size 0
    direction: always
    when: [{test: filter_is_empty}]

  - name: empty-result-of-a-branch
    ops: {pir: if}
    effect: fails
    summary: later releases cannot hand an empty tensor out of a branch
    after: 3.0.0
    since: 3.3.1
    direction: always
    when: [{test: result_is_empty}]

  - name: values-for-empty-images
    ops: {program: max_pool2d_with_index, pir: max_pool2d_with_index}
    also: {program: [prior_box], pir: [prior_box]}
    effect: differs
    summary: an empty input gives other values from 3.1.0 on
    since: 3.1.0
    when: [{test: input_is_empty}]
