# Steps that change what a node means or how it is written: always, or `when` a condition holds.
# Rules for one step apply in the order given here; then the signatures settle the rest.
# Model-labelled, from the differences between the schemas of onnx 1.24.
registry: onnx
rules:
  - name: Abs-6
    ops: {ai.onnx: Abs}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Add-6
    ops: {ai.onnx: Add}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Add-7-up
    ops: {ai.onnx: Add}
    version: 2
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Add-7
    ops: {ai.onnx: Add}
    version: 2
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Add-14
    ops: {ai.onnx: Add}
    version: 4
    since: 14
    effect: fails
    summary: before opset 14, it takes no 8-bit or 16-bit integers
    direction: down
    when: [{input: 0, of: dtype, one_of: [int8, int16, uint8, uint16]}]
    down: [{do: rewrite, name: compute_as, args: {type: int32}}]

  - name: And-7-up
    ops: {ai.onnx: And}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: And-7
    ops: {ai.onnx: And}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: ArgMax-11
    ops: {ai.onnx: ArgMax}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ArgMax-12
    ops: {ai.onnx: ArgMax}
    version: 2
    since: 12
    effect: fails
    summary: before opset 12, it lacks select_last_index
    when: [{attr: select_last_index, ne: 0}]

  - name: ArgMin-11
    ops: {ai.onnx: ArgMin}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ArgMin-12
    ops: {ai.onnx: ArgMin}
    version: 2
    since: 12
    effect: fails
    summary: before opset 12, it lacks select_last_index
    when: [{attr: select_last_index, ne: 0}]

  - name: Attention-24-up
    ops: {ai.onnx: Attention}
    version: 1
    since: 24
    effect: differs
    summary: opset 24 pads a short mask, which opset 23 broadcasts
    direction: up
    when: [{negate: {test: mask_covers_every_key}}]
    up: [{do: rewrite, name: attention_mask_in_full}]

  - name: Attention-24
    ops: {ai.onnx: Attention}
    version: 1
    since: 24
    effect: differs
    summary: before opset 24, a short mask is not padded, and there is no nonpad_kv_seqlen
    direction: down
    when: [{any_of: [{negate: {test: mask_covers_every_key}}, {input: 6, present: true}]}]
    down: [{do: rewrite, name: attention_by_its_parts}]

  - name: Attention-25
    ops: {ai.onnx: Attention}
    version: 2
    since: 25
    effect: fails
    summary: before opset 25, there is no window
    direction: down
    when: [{any_of: [{attr: left_window_size, ne: -1}, {attr: right_window_size, ne: -1}]}]
    down: [{do: rewrite, name: inline}]

  - name: Attention-25-kernel
    ops: {ai.onnx: Attention}
    version: 2
    since: 25
    effect: differs
    summary: before opset 25, onnxruntime reads a mask of floats, and one causal query, in its own way
    when: [{test: kernel_may_differ}]
    up: [{do: rewrite, name: attention_as_its_kernel}]
    down: [{do: rewrite, name: inline}]

  - name: Attention-25-mask
    ops: {ai.onnx: Attention}
    version: 2
    since: 25
    effect: fails
    summary: before opset 25, onnxruntime does not broadcast or pad the mask
    direction: down
    when:
      - any_of: [{negate: {test: mask_covers_every_query}}, {negate: {test: mask_covers_every_key}}]
    down: [{do: rewrite, name: inline}]

  - name: AveragePool-7
    ops: {ai.onnx: AveragePool}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, it lacks count_include_pad
    when: [{attr: count_include_pad, ne: 0}]

  - name: AveragePool-10
    ops: {ai.onnx: AveragePool}
    version: 2
    since: 10
    effect: fails
    summary: before opset 10, it lacks ceil_mode
    when: [{attr: ceil_mode, ne: 0}]

  - name: AveragePool-19
    ops: {ai.onnx: AveragePool}
    version: 4
    since: 19
    effect: fails
    summary: before opset 19, it lacks dilations
    direction: down
    when: [{any_of: [{attr: dilations, gt: 1}]}]

  - name: AveragePool-19-dilations
    ops: {ai.onnx: AveragePool}
    version: 4
    since: 19
    effect: same
    summary: dilations of 1 change nothing
    down: [{do: drop_attr, name: dilations}]

  - name: AveragePool-19-padding
    ops: {ai.onnx: AveragePool}
    version: 4
    since: 19
    effect: fails
    summary: before opset 19, onnxruntime fails where automatic padding comes out negative
    direction: down
    when: [{attr: auto_pad, one_of: [SAME_UPPER, SAME_LOWER]}, {test: stride_exceeds_window}]

  - name: AveragePool-22
    ops: {ai.onnx: AveragePool}
    version: 5
    since: 22
    effect: differs
    summary: opset 22 ignores a last window that starts in the padding
    when: [{attr: ceil_mode, ne: 0}, {test: window_starts_in_padding}]
    down: [{do: rewrite, name: pool_in_floor_mode}]

  - name: BatchNormalization-6
    ops: {ai.onnx: BatchNormalization}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: BatchNormalization-7-training
    ops: {ai.onnx: BatchNormalization}
    version: 2
    since: 7
    effect: differs
    summary: before opset 7, it trains unless is_test is set
    direction: up
    when: [{attr: is_test, eq: 0}]

  - name: BatchNormalization-7
    ops: {ai.onnx: BatchNormalization}
    version: 2
    since: 7
    effect: same
    summary: opset 7 removes is_test
    up: [{do: drop_attr, name: is_test}]
    down: [{do: set_attr, name: is_test, value: 1}]

  - name: BatchNormalization-7-outputs
    ops: {ai.onnx: BatchNormalization}
    version: 2
    since: 7
    effect: differs
    summary: before opset 7, is_test and not the outputs says whether it trains
    direction: down
    when: [{output: 1, present: true}]

  - name: BatchNormalization-9
    ops: {ai.onnx: BatchNormalization}
    version: 3
    since: 9
    effect: fails
    summary: from opset 9, it lacks spatial
    when: [{attr: spatial, ne: 1}]

  - name: BatchNormalization-14
    ops: {ai.onnx: BatchNormalization}
    version: 4
    since: 14
    effect: differs
    summary: from opset 14, training_mode and not the outputs says whether it trains
    when:
      - any_of:
          - {attr: training_mode, ne: 0}
          - {output: 1, present: true}
          - {output: 2, present: true}
          - {output: 3, present: true}
          - {output: 4, present: true}

  - name: BitShift-28
    ops: {ai.onnx: BitShift}
    version: 1
    since: 28
    effect: differs
    summary: before opset 28, a shift by the width of the type or more is left open
    direction: down
    when:
      - any_of:
          - {all_of: [{input: 0, of: dtype, one_of: [uint8]}, {input: 1, ge: 8}]}
          - {all_of: [{input: 0, of: dtype, one_of: [uint16]}, {input: 1, ge: 16}]}
          - {all_of: [{input: 0, of: dtype, one_of: [uint32]}, {input: 1, ge: 32}]}
          - {all_of: [{input: 0, of: dtype, one_of: [uint64]}, {input: 1, ge: 64}]}

  - name: Cast-6
    ops: {ai.onnx: Cast}
    version: 1
    since: 6
    effect: fails
    summary: opset 6 gives the type by number, and no longer by name

  - name: Cast-19
    ops: {ai.onnx: Cast}
    version: 4
    since: 19
    effect: same
    summary: opset 19 adds 8-bit floats, to which alone saturate applies
    down: [{do: drop_attr, name: saturate}]

  - name: Cast-24
    ops: {ai.onnx: Cast}
    version: 7
    since: 24
    effect: same
    summary: opset 24 adds float8e8m0, to which alone round_mode applies
    down: [{do: drop_attr, name: round_mode}]

  - name: Cast-24-infinity
    ops: {ai.onnx: Cast}
    version: 7
    since: 24
    effect: differs
    summary: from opset 24, an infinity saturates in the fnuz types, where it became NaN
    when:
      - {output: 0, of: dtype, one_of: [float8e4m3fnuz, float8e5m2fnuz]}
      - {attr: saturate, ne: 0}

  - name: CastLike-19
    ops: {ai.onnx: CastLike}
    version: 1
    since: 19
    effect: same
    summary: opset 19 adds 8-bit floats, to which alone saturate applies
    down: [{do: drop_attr, name: saturate}]

  - name: CastLike-24
    ops: {ai.onnx: CastLike}
    version: 4
    since: 24
    effect: same
    summary: opset 24 adds float8e8m0, to which alone round_mode applies
    down: [{do: drop_attr, name: round_mode}]

  - name: CastLike-24-infinity
    ops: {ai.onnx: CastLike}
    version: 4
    since: 24
    effect: differs
    summary: from opset 24, an infinity saturates in the fnuz types, where it became NaN
    when:
      - {output: 0, of: dtype, one_of: [float8e4m3fnuz, float8e5m2fnuz]}
      - {attr: saturate, ne: 0}

  - name: CausalConvWithState-29
    ops: {ai.onnx: CausalConvWithState}
    version: 1
    since: 29
    effect: fails
    summary: before opset 29, there is no dilation
    direction: down
    when: [{attr: dilation, ne: 1}]
    down: [{do: rewrite, name: inline}]

  - name: Ceil-6
    ops: {ai.onnx: Ceil}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Clip-6
    ops: {ai.onnx: Clip}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Clip-11
    ops: {ai.onnx: Clip}
    version: 2
    since: 11
    effect: fails
    summary: opset 11 takes the bounds as inputs, with defaults that suit the type
    up: [{do: rewrite, name: clip_bounds}]
    down: [{do: rewrite, name: clip_bounds}]

  - name: Clip-12
    ops: {ai.onnx: Clip}
    version: 3
    since: 12
    effect: fails
    summary: before opset 12, it takes no integers
    direction: down
    when:
      - {input: 0, of: dtype, one_of: [int8, int16, uint8, uint16, int32, int64, uint32, uint64]}
    down: [{do: rewrite, name: clip_by_extremes}]

  - name: Compress-11
    ops: {ai.onnx: Compress}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Concat-4
    ops: {ai.onnx: Concat}
    version: 1
    since: 4
    effect: same
    summary: opset 4 requires the axis, which was 1 by default
    up: [{do: fill_attr, name: axis, value: 1}]

  - name: Concat-11
    ops: {ai.onnx: Concat}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Constant-9
    ops: {ai.onnx: Constant}
    version: 1
    since: 9
    effect: fails
    summary: before opset 9, a constant must be floating-point
    direction: down
    when: [{output: 0, of: dtype, none_of: [float16, float32, float64]}]
    down: [{do: rewrite, name: constant_as_initializer}]

  - name: Constant-11
    ops: {ai.onnx: Constant}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, it lacks sparse_value
    when: [{attr: sparse_value, present: true}]

  - name: Constant-12
    ops: {ai.onnx: Constant}
    version: 3
    since: 12
    effect: fails
    summary: before opset 12, the value must be a tensor
    direction: down
    when: [{attr: value, present: false}, {attr: sparse_value, present: false}]
    down: [{do: rewrite, name: constant_as_tensor}]

  - name: ConvTranspose-11
    ops: {ai.onnx: ConvTranspose}
    version: 1
    since: 11
    effect: differs
    summary: opset 11 puts an odd amount of automatic padding on the other side
    when:
      - any_of:
          - {attr: auto_pad, one_of: [SAME_UPPER, SAME_LOWER]}
          - {attr: output_shape, present: true}

  - name: DFT-20
    ops: {ai.onnx: DFT}
    version: 1
    since: 20
    effect: differs
    summary: opset 20 takes the axis as an input, and its default goes from 1 to -2
    up: [{do: rewrite, name: dft_axis}]
    down: [{do: rewrite, name: dft_axis}]

  - name: DepthToSpace-11
    ops: {ai.onnx: DepthToSpace}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, it lacks mode
    when: [{attr: mode, ne: DCR}]

  - name: DequantizeLinear-13-per-axis
    ops: {ai.onnx: DequantizeLinear}
    version: 1
    since: 13
    effect: fails
    summary: before opset 13, there is one scale for the whole tensor
    direction: down
    when: [{negate: {test: scale_is_one_number}}]
    down: [{do: rewrite, name: dequantise_by_scaling}]

  - name: DequantizeLinear-13
    ops: {ai.onnx: DequantizeLinear}
    version: 1
    since: 13
    effect: same
    summary: opset 13 adds an axis, which one scale does not use
    down: [{do: drop_attr, name: axis}]

  - name: DequantizeLinear-21
    ops: {ai.onnx: DequantizeLinear}
    version: 3
    since: 21
    effect: fails
    summary: before opset 21, it lacks block_size
    when: [{attr: block_size, ne: 0}]

  - name: DequantizeLinear-23-type
    ops: {ai.onnx: DequantizeLinear}
    version: 4
    since: 23
    effect: fails
    summary: before opset 23, the output has the scale's type
    direction: down
    when: [{negate: {test: output_type_is_scale_type}}]

  - name: DequantizeLinear-23
    ops: {ai.onnx: DequantizeLinear}
    version: 4
    since: 23
    effect: same
    summary: opset 23 adds output_dtype, which may repeat the scale's type
    down: [{do: drop_attr, name: output_dtype}]

  - name: Div-6
    ops: {ai.onnx: Div}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Div-7-up
    ops: {ai.onnx: Div}
    version: 2
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Div-7
    ops: {ai.onnx: Div}
    version: 2
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Div-14
    ops: {ai.onnx: Div}
    version: 4
    since: 14
    effect: fails
    summary: before opset 14, it takes no 8-bit or 16-bit integers
    direction: down
    when: [{input: 0, of: dtype, one_of: [int8, int16, uint8, uint16]}]
    down: [{do: rewrite, name: compute_as, args: {type: int32}}]

  - name: Dropout-6
    ops: {ai.onnx: Dropout}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Dropout-7-training
    ops: {ai.onnx: Dropout}
    version: 2
    since: 7
    effect: differs
    summary: before opset 7, it trains unless is_test is set
    direction: up
    when: [{attr: is_test, eq: 0}]

  - name: Dropout-7
    ops: {ai.onnx: Dropout}
    version: 2
    since: 7
    effect: same
    summary: opset 7 removes is_test
    up: [{do: drop_attr, name: is_test}]
    down: [{do: set_attr, name: is_test, value: 1}]

  - name: Dropout-10
    ops: {ai.onnx: Dropout}
    version: 3
    since: 10
    effect: differs
    summary: opset 10 makes the mask boolean
    when: [{output: 1, present: true}]
    up: [{do: drop_output, name: 1}]
    down: [{do: drop_output, name: 1}]

  - name: Dropout-12-mask
    ops: {ai.onnx: Dropout}
    version: 4
    since: 12
    effect: differs
    summary: opset 12 says that the mask is all true outside training; before, it was left open
    direction: up
    when: [{output: 1, present: true}]
    up: [{do: drop_output, name: 1}]

  - name: Dropout-12-up
    ops: {ai.onnx: Dropout}
    version: 4
    since: 12
    effect: same
    summary: opset 12 takes the ratio as an input, and trains only when told to
    direction: up

  - name: Dropout-12
    ops: {ai.onnx: Dropout}
    version: 4
    since: 12
    effect: fails
    summary: before opset 12, a model cannot ask it to train, or rely on its mask
    direction: down
    when:
      - any_of:
          - {input: 1, present: true}
          - {input: 2, present: true}
          - {output: 1, present: true}
          - {attr: seed, present: true}
    down: [{do: rewrite, name: dropout_for_inference}]

  - name: Elu-6
    ops: {ai.onnx: Elu}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Equal-7-up
    ops: {ai.onnx: Equal}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Equal-7
    ops: {ai.onnx: Equal}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Exp-6
    ops: {ai.onnx: Exp}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Flatten-11
    ops: {ai.onnx: Flatten}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Floor-6
    ops: {ai.onnx: Floor}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: GRU-3
    ops: {ai.onnx: GRU}
    version: 1
    since: 3
    effect: differs
    summary: before opset 3, the default direction is not a valid one
    when: [{attr: direction, present: false}]

  - name: GRU-7
    ops: {ai.onnx: GRU}
    version: 2
    since: 7
    effect: differs
    summary: the equations of opset 7 transpose the recurrence weights

  - name: GRU-14
    ops: {ai.onnx: GRU}
    version: 3
    since: 14
    effect: fails
    summary: before opset 14, it lacks layout
    when: [{attr: layout, ne: 0}]

  - name: Gather-11
    ops: {ai.onnx: Gather}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an index cannot count from the back
    direction: down
    when: [{input: 1, lt: 0}]
    down: [{do: rewrite, name: count_indices_from_front}]

  - name: GatherND-12
    ops: {ai.onnx: GatherND}
    version: 1
    since: 12
    effect: fails
    summary: before opset 12, it lacks batch_dims
    when: [{attr: batch_dims, ne: 0}]

  - name: GatherND-29
    ops: {ai.onnx: GatherND}
    version: 3
    since: 29
    effect: fails
    summary: before opset 29, the indices must be int64
    direction: down
    when: [{input: 1, of: dtype, ne: int64}]
    down: [{do: rewrite, name: indices_as_int64}]

  - name: Gemm-7
    ops: {ai.onnx: Gemm}
    version: 2
    since: 7
    effect: fails
    summary: from opset 7, C broadcasts without being asked to
    up: [{do: drop_attr, name: broadcast}]
    down: [{do: set_attr, name: broadcast, value: 1}]

  - name: Gemm-11
    ops: {ai.onnx: Gemm}
    version: 4
    since: 11
    effect: fails
    summary: before opset 11, C is required
    direction: down
    when: [{input: 2, present: false}]
    down: [{do: rewrite, name: gemm_with_addend}]

  - name: Gemm-29
    ops: {ai.onnx: Gemm}
    version: 6
    since: 29
    effect: fails
    summary: before opset 29, A must be a matrix, and C counts even if beta is 0
    direction: down
    when: [{any_of: [{input: 0, of: rank, ne: 2}, {attr: beta, eq: 0}]}]
    down: [{do: rewrite, name: gemm_of_matrices}]

  - name: GlobalLpPool-2
    ops: {ai.onnx: GlobalLpPool}
    version: 1
    since: 2
    effect: fails
    summary: opset 2 makes p an integer

  - name: Greater-7-up
    ops: {ai.onnx: Greater}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Greater-7
    ops: {ai.onnx: Greater}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: GridSample-20-rank
    ops: {ai.onnx: GridSample}
    version: 1
    since: 20
    effect: fails
    summary: before opset 20, the input must have two spatial axes
    direction: down
    when: [{input: 0, of: rank, ne: 4}]
    down: [{do: rewrite, name: grid_sample_by_gathering}]

  - name: GridSample-20
    ops: {ai.onnx: GridSample}
    version: 1
    since: 20
    effect: fails
    summary: opset 20 renames the modes bilinear and bicubic
    when: [{attr: mode, ne: nearest}]
    up: [{do: map_attr, name: mode, values: [[bilinear, linear], [bicubic, cubic]]}]
    down: [{do: map_attr, name: mode, values: [[linear, bilinear], [cubic, bicubic]]}]

  - name: GroupNormalization-21
    ops: {ai.onnx: GroupNormalization}
    version: 1
    since: 21
    effect: differs
    summary: opset 21 takes scale and bias by channel, and no longer by group
    up: [{do: rewrite, name: group_norm_by_channel}]
    down: [{do: rewrite, name: group_norm_by_reductions}]

  - name: HammingWindow-29
    ops: {ai.onnx: HammingWindow}
    version: 1
    since: 29
    effect: differs
    summary: opset 29 rounds the default coefficients to 0.54 and 0.46, from 25/46 and 21/46
    up: [{do: rewrite, name: hamming_coefficients}]
    down: [{do: rewrite, name: hamming_coefficients}]

  - name: HardSigmoid-6
    ops: {ai.onnx: HardSigmoid}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Hardmax-11
    ops: {ai.onnx: Hardmax}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Hardmax-13
    ops: {ai.onnx: Hardmax}
    version: 2
    since: 13
    effect: differs
    summary: from opset 13 it works along one axis; before, over all the axes from that one on
    when: [{attr: axis, ne: -1}]
    unless:
      - any_of:
          - {all_of: [{input: 0, of: rank, eq: 1}, {attr: axis, eq: 0}]}
          - {all_of: [{input: 0, of: rank, eq: 2}, {attr: axis, eq: 1}]}
          - {all_of: [{input: 0, of: rank, eq: 3}, {attr: axis, eq: 2}]}
          - {all_of: [{input: 0, of: rank, eq: 4}, {attr: axis, eq: 3}]}
          - {all_of: [{input: 0, of: rank, eq: 5}, {attr: axis, eq: 4}]}
    up: [{do: rewrite, name: softmax_over_flattened}]
    down: [{do: rewrite, name: softmax_over_one_axis}]

  - name: If-11
    ops: {ai.onnx: If}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, both branches must give the same shapes
    direction: down
    when: [{negate: {test: branches_have_one_shape}}]

  - name: InstanceNormalization-6
    ops: {ai.onnx: InstanceNormalization}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: LSTM-7
    ops: {ai.onnx: LSTM}
    version: 1
    since: 7
    effect: differs
    summary: the equations of opset 7 transpose the recurrence weights

  - name: LSTM-14
    ops: {ai.onnx: LSTM}
    version: 2
    since: 14
    effect: fails
    summary: before opset 14, it lacks layout
    when: [{attr: layout, ne: 0}]

  - name: LabelEncoder-2
    ops: {ai.onnx.ml: LabelEncoder}
    version: 1
    since: 11
    effect: fails
    summary: ai.onnx.ml opset 2 maps keys to values, and no longer indexes a list of classes

  - name: LabelEncoder-4
    ops: {ai.onnx.ml: LabelEncoder}
    version: 2
    since: 20
    effect: differs
    summary: ai.onnx.ml opset 4 matches every NaN, and lets the last of two equal keys win
    when: [{test: keys_are_ambiguous}]

  - name: LeakyRelu-6
    ops: {ai.onnx: LeakyRelu}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Less-7-up
    ops: {ai.onnx: Less}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Less-7
    ops: {ai.onnx: Less}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: LinearAttention-29
    ops: {ai.onnx: LinearAttention}
    version: 1
    since: 29
    effect: fails
    summary: before opset 29, there is no v_num_heads and no output states
    direction: down
    when: [{any_of: [{attr: v_num_heads, ne: 0}, {output: 2, present: true}]}]
    down: [{do: rewrite, name: inline}]

  - name: Log-6
    ops: {ai.onnx: Log}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: LogSoftmax-11
    ops: {ai.onnx: LogSoftmax}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: LogSoftmax-13
    ops: {ai.onnx: LogSoftmax}
    version: 2
    since: 13
    effect: differs
    summary: from opset 13 it works along one axis; before, over all the axes from that one on
    when: [{attr: axis, ne: -1}]
    unless:
      - any_of:
          - {all_of: [{input: 0, of: rank, eq: 1}, {attr: axis, eq: 0}]}
          - {all_of: [{input: 0, of: rank, eq: 2}, {attr: axis, eq: 1}]}
          - {all_of: [{input: 0, of: rank, eq: 3}, {attr: axis, eq: 2}]}
          - {all_of: [{input: 0, of: rank, eq: 4}, {attr: axis, eq: 3}]}
          - {all_of: [{input: 0, of: rank, eq: 5}, {attr: axis, eq: 4}]}
    up: [{do: rewrite, name: softmax_over_flattened}]
    down: [{do: rewrite, name: softmax_over_one_axis}]

  - name: LpPool-2
    ops: {ai.onnx: LpPool}
    version: 1
    since: 2
    effect: fails
    summary: opset 2 makes p an integer

  - name: LpPool-18
    ops: {ai.onnx: LpPool}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, it lacks ceil_mode and dilations
    direction: down
    when: [{any_of: [{attr: dilations, gt: 1}, {attr: ceil_mode, ne: 0}]}]

  - name: LpPool-18-dilations
    ops: {ai.onnx: LpPool}
    version: 3
    since: 18
    effect: same
    summary: dilations of 1 change nothing
    down: [{do: drop_attr, name: dilations}]

  - name: Max-6
    ops: {ai.onnx: Max}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Max-8
    ops: {ai.onnx: Max}
    version: 2
    since: 8
    effect: fails
    summary: before opset 8, the inputs do not broadcast
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Max-12
    ops: {ai.onnx: Max}
    version: 3
    since: 12
    effect: fails
    summary: before opset 12, it takes no integers
    direction: down
    when:
      - {input: 0, of: dtype, one_of: [int8, int16, uint8, uint16, int32, int64, uint32, uint64]}
    down: [{do: rewrite, name: extreme_by_comparison}]

  - name: MaxPool-8
    ops: {ai.onnx: MaxPool}
    version: 1
    since: 8
    effect: fails
    summary: before opset 8, it lacks storage_order, output Indices
    when: [{any_of: [{attr: storage_order, ne: 0}, {output: 1, present: true}]}]

  - name: MaxPool-10
    ops: {ai.onnx: MaxPool}
    version: 2
    since: 10
    effect: fails
    summary: before opset 10, it lacks ceil_mode and dilations
    direction: down
    when: [{any_of: [{attr: dilations, gt: 1}, {attr: ceil_mode, ne: 0}]}]

  - name: MaxPool-10-dilations
    ops: {ai.onnx: MaxPool}
    version: 2
    since: 10
    effect: same
    summary: dilations of 1 change nothing
    down: [{do: drop_attr, name: dilations}]

  - name: MaxPool-22
    ops: {ai.onnx: MaxPool}
    version: 5
    since: 22
    effect: differs
    summary: opset 22 ignores a last window that starts in the padding
    when: [{attr: ceil_mode, ne: 0}, {test: window_starts_in_padding}]
    down: [{do: rewrite, name: pool_in_floor_mode}]

  - name: Mean-6
    ops: {ai.onnx: Mean}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Mean-8
    ops: {ai.onnx: Mean}
    version: 2
    since: 8
    effect: fails
    summary: before opset 8, the inputs do not broadcast
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: MeanVarianceNormalization-29
    ops: {ai.onnx: MeanVarianceNormalization}
    version: 2
    since: 29
    effect: differs
    summary: before opset 29, there is no epsilon, and the variance is taken without centring
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: MeanVarianceNormalization-29-up
    ops: {ai.onnx: MeanVarianceNormalization}
    version: 2
    since: 29
    effect: differs
    summary: opset 29 computes 16-bit floats as float, and takes no axes to mean all
    direction: up
    when:
      - any_of:
          - {input: 0, of: dtype, one_of: [float16, bfloat16]}
          - {attr: axes, of: length, eq: 0}

  - name: Min-6
    ops: {ai.onnx: Min}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Min-8
    ops: {ai.onnx: Min}
    version: 2
    since: 8
    effect: fails
    summary: before opset 8, the inputs do not broadcast
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Min-12
    ops: {ai.onnx: Min}
    version: 3
    since: 12
    effect: fails
    summary: before opset 12, it takes no integers
    direction: down
    when:
      - {input: 0, of: dtype, one_of: [int8, int16, uint8, uint16, int32, int64, uint32, uint64]}
    down: [{do: rewrite, name: extreme_by_comparison}]

  - name: Mod-28
    ops: {ai.onnx: Mod}
    version: 2
    since: 28
    effect: fails
    summary: before opset 28, floating-point numbers need fmod
    direction: down
    when:
      - {attr: fmod, eq: 0}
      - {input: 0, of: dtype, none_of: [int8, int16, uint8, uint16, int32, int64, uint32, uint64]}

  - name: Mul-6
    ops: {ai.onnx: Mul}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Mul-7-up
    ops: {ai.onnx: Mul}
    version: 2
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Mul-7
    ops: {ai.onnx: Mul}
    version: 2
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Mul-14
    ops: {ai.onnx: Mul}
    version: 4
    since: 14
    effect: fails
    summary: before opset 14, it takes no 8-bit or 16-bit integers
    direction: down
    when: [{input: 0, of: dtype, one_of: [int8, int16, uint8, uint16]}]
    down: [{do: rewrite, name: compute_as, args: {type: int32}}]

  - name: Neg-6
    ops: {ai.onnx: Neg}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: OneHot-11-axis
    ops: {ai.onnx: OneHot}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: -1}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: OneHot-11
    ops: {ai.onnx: OneHot}
    version: 1
    since: 11
    effect: differs
    summary: before opset 11, a negative index does not count from the back
    direction: down
    when: [{input: 0, lt: 0}]

  - name: OptionalGetElement-18
    ops: {ai.onnx: OptionalGetElement}
    version: 1
    since: 18
    effect: fails
    summary: before opset 18, the input must be of an optional type
    direction: down
    down: [{do: rewrite, name: plain_optional}]

  - name: OptionalHasElement-18
    ops: {ai.onnx: OptionalHasElement}
    version: 1
    since: 18
    effect: fails
    summary: before opset 18, the input must be of an optional type
    direction: down
    down: [{do: rewrite, name: plain_optional}]

  - name: Or-7-up
    ops: {ai.onnx: Or}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Or-7
    ops: {ai.onnx: Or}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: PRelu-6
    ops: {ai.onnx: PRelu}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: PRelu-7
    ops: {ai.onnx: PRelu}
    version: 2
    since: 7
    effect: differs
    summary: opset 7 broadcasts the slope from the last axis, where it was taken to be by channel
    when: [{negate: {any_of: [{input: 1, of: shape, eq: [1]}, {input: 1, of: rank, eq: 0}]}}]

  - name: Pad-2
    ops: {ai.onnx: Pad}
    version: 1
    since: 2
    effect: differs
    summary: opset 2 renames paddings, whose order was ambiguous

  - name: Pad-11
    ops: {ai.onnx: Pad}
    version: 2
    since: 11
    effect: fails
    summary: opset 11 takes the pads and the value as inputs
    up: [{do: rewrite, name: pad_value}]
    down: [{do: rewrite, name: pad_value}]

  - name: Pad-18
    ops: {ai.onnx: Pad}
    version: 4
    since: 18
    effect: fails
    summary: before opset 18, the pads cover every axis
    direction: down
    when: [{input: 3, present: true}]
    down: [{do: rewrite, name: pad_every_axis}]

  - name: Pad-19
    ops: {ai.onnx: Pad}
    version: 5
    since: 19
    effect: fails
    summary: before opset 19, there is no mode wrap
    direction: down
    when: [{attr: mode, eq: wrap}]

  - name: Pow-7-up
    ops: {ai.onnx: Pow}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Pow-7
    ops: {ai.onnx: Pow}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Pow-12
    ops: {ai.onnx: Pow}
    version: 2
    since: 12
    effect: fails
    summary: before opset 12, base and exponent have one floating-point type
    direction: down
    when:
      - {negate: {any_of: [{all_of: [{input: 0, of: dtype, one_of: [float16]}, {input: 1, of: dtype, one_of: [float16]}]}, {all_of: [{input: 0, of: dtype, one_of: [float32]}, {input: 1, of: dtype, one_of: [float32]}]}, {all_of: [{input: 0, of: dtype, one_of: [float64]}, {input: 1, of: dtype, one_of: [float64]}]}]}}
    down: [{do: rewrite, name: pow_in_one_type}]

  - name: QuantizeLinear-13-per-axis
    ops: {ai.onnx: QuantizeLinear}
    version: 1
    since: 13
    effect: fails
    summary: before opset 13, there is one scale for the whole tensor
    direction: down
    when: [{negate: {test: scale_is_one_number}}]
    down: [{do: rewrite, name: quantise_by_rounding}]

  - name: QuantizeLinear-13
    ops: {ai.onnx: QuantizeLinear}
    version: 1
    since: 13
    effect: same
    summary: opset 13 adds an axis, which one scale does not use
    down: [{do: drop_attr, name: axis}]

  - name: QuantizeLinear-19
    ops: {ai.onnx: QuantizeLinear}
    version: 2
    since: 19
    effect: same
    summary: opset 19 adds 8-bit floats, to which alone saturate applies
    down: [{do: drop_attr, name: saturate}]

  - name: QuantizeLinear-21
    ops: {ai.onnx: QuantizeLinear}
    version: 3
    since: 21
    effect: fails
    summary: before opset 21, only the zero point can give the type
    direction: down
    when: [{attr: output_dtype, ne: 0}]
    down: [{do: rewrite, name: output_type_as_zero_point}]

  - name: QuantizeLinear-23
    ops: {ai.onnx: QuantizeLinear}
    version: 4
    since: 23
    effect: fails
    summary: before opset 23, it lacks precision
    when: [{attr: precision, ne: 0}]

  - name: QuantizeLinear-24-infinity
    ops: {ai.onnx: QuantizeLinear}
    version: 5
    since: 24
    effect: differs
    summary: from opset 24, an infinity saturates in the fnuz types, where it became NaN
    when:
      - {output: 0, of: dtype, one_of: [float8e4m3fnuz, float8e5m2fnuz]}
      - {attr: saturate, ne: 0}

  - name: QuantizeLinear-28-kernel
    ops: {ai.onnx: QuantizeLinear}
    version: 7
    since: 28
    effect: fails
    summary: onnxruntime has no CPU kernel for its form of opset 28
    direction: up
    when: [{test: loses_its_kernel}]
    up: [{do: rewrite, name: quantise_by_rounding}]

  - name: RNN-7
    ops: {ai.onnx: RNN}
    version: 1
    since: 7
    effect: differs
    summary: the equations of opset 7 transpose the recurrence weights

  - name: RNN-14
    ops: {ai.onnx: RNN}
    version: 2
    since: 14
    effect: fails
    summary: before opset 14, it lacks layout
    when: [{attr: layout, ne: 0}]

  - name: Range-27
    ops: {ai.onnx: Range}
    version: 1
    since: 27
    effect: same
    summary: opset 27 adds 16-bit floats, to which alone stash_type applies
    down: [{do: drop_attr, name: stash_type}]

  - name: Reciprocal-6
    ops: {ai.onnx: Reciprocal}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: ReduceL1-11
    ops: {ai.onnx: ReduceL1}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceL1-18
    ops: {ai.onnx: ReduceL1}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceL2-11
    ops: {ai.onnx: ReduceL2}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceL2-18
    ops: {ai.onnx: ReduceL2}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceLogSum-11
    ops: {ai.onnx: ReduceLogSum}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceLogSum-18
    ops: {ai.onnx: ReduceLogSum}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceLogSumExp-11
    ops: {ai.onnx: ReduceLogSumExp}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceLogSumExp-18
    ops: {ai.onnx: ReduceLogSumExp}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceLogSumExp-28-kernel
    ops: {ai.onnx: ReduceLogSumExp}
    version: 4
    since: 28
    effect: differs
    summary: onnxruntime has no CPU kernel for its form of opset 28, and its definition overflows
    direction: up
    when: [{test: loses_its_kernel}]
    up: [{do: rewrite, name: log_sum_exp_by_maximum}]

  - name: ReduceMax-11
    ops: {ai.onnx: ReduceMax}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceMax-12
    ops: {ai.onnx: ReduceMax}
    version: 2
    since: 12
    effect: fails
    summary: before opset 12, it takes no 8-bit integers
    direction: down
    when: [{input: 0, of: dtype, one_of: [int8, uint8]}]
    down: [{do: rewrite, name: extreme_of_bytes}]

  - name: ReduceMax-18
    ops: {ai.onnx: ReduceMax}
    version: 4
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceMean-11
    ops: {ai.onnx: ReduceMean}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceMean-18
    ops: {ai.onnx: ReduceMean}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceMin-11
    ops: {ai.onnx: ReduceMin}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceMin-12
    ops: {ai.onnx: ReduceMin}
    version: 2
    since: 12
    effect: fails
    summary: before opset 12, it takes no 8-bit integers
    direction: down
    when: [{input: 0, of: dtype, one_of: [int8, uint8]}]
    down: [{do: rewrite, name: extreme_of_bytes}]

  - name: ReduceMin-18
    ops: {ai.onnx: ReduceMin}
    version: 4
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceProd-11
    ops: {ai.onnx: ReduceProd}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceProd-18
    ops: {ai.onnx: ReduceProd}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceSum-11
    ops: {ai.onnx: ReduceSum}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceSum-13
    ops: {ai.onnx: ReduceSum}
    version: 2
    since: 13
    effect: fails
    summary: before opset 13, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: ReduceSumSquare-11
    ops: {ai.onnx: ReduceSumSquare}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: ReduceSumSquare-18
    ops: {ai.onnx: ReduceSumSquare}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, the axes are an attribute, and none means all
    direction: down
    when: [{any_of: [{input: 1, present: true}, {attr: noop_with_empty_axes, ne: 0}]}]
    down: [{do: rewrite, name: reduce_without_noop}]

  - name: Relu-6
    ops: {ai.onnx: Relu}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Relu-14
    ops: {ai.onnx: Relu}
    version: 3
    since: 14
    effect: fails
    summary: before opset 14, it takes no integers
    direction: down
    when:
      - {input: 0, of: dtype, one_of: [int8, int16, uint8, uint16, int32, int64, uint32, uint64]}
    down: [{do: rewrite, name: relu_as_max}]

  - name: Reshape-5
    ops: {ai.onnx: Reshape}
    version: 1
    since: 5
    effect: same
    summary: opset 5 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Reshape-14
    ops: {ai.onnx: Reshape}
    version: 3
    since: 14
    effect: differs
    summary: before opset 14, a zero in the shape always copies that size
    direction: down
    when: [{attr: allowzero, ne: 0}]
    down: [{do: rewrite, name: reshape_without_allowzero}]

  - name: Resize-11
    ops: {ai.onnx: Resize}
    version: 1
    since: 11
    effect: differs
    summary: opset 11 takes a region, and by default maps pixel centres and rounds to the nearest
    up: [{do: rewrite, name: resize_with_named_modes}]
    down: [{do: rewrite, name: resize_without_named_modes}]

  - name: Resize-13-mode
    ops: {ai.onnx: Resize}
    version: 2
    since: 13
    effect: fails
    summary: opset 13 removes the coordinates tf_half_pixel_for_nn
    direction: up
    when: [{attr: coordinate_transformation_mode, eq: tf_half_pixel_for_nn}]

  - name: Resize-13-up
    ops: {ai.onnx: Resize}
    version: 2
    since: 13
    effect: fails
    summary: from opset 13, scales are left out when sizes are given
    direction: up
    when: [{input: 3, present: true}]
    up: [{do: rewrite, name: resize_without_empty_inputs}]

  - name: Resize-13
    ops: {ai.onnx: Resize}
    version: 2
    since: 13
    effect: fails
    summary: before opset 13, roi and scales are required
    direction: down
    when: [{any_of: [{input: 1, present: false}, {input: 2, present: false}]}]
    down: [{do: rewrite, name: resize_with_empty_inputs}]

  - name: Resize-18
    ops: {ai.onnx: Resize}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, scales and sizes cover every axis
    direction: down
    when: [{attr: axes, present: true}]
    down: [{do: rewrite, name: resize_every_axis}]

  - name: Resize-19
    ops: {ai.onnx: Resize}
    version: 4
    since: 19
    effect: fails
    summary: before opset 19, there are no coordinates half_pixel_symmetric
    direction: down
    when: [{attr: coordinate_transformation_mode, eq: half_pixel_symmetric}]

  - name: RoiAlign-16-up
    ops: {ai.onnx: RoiAlign}
    version: 1
    since: 16
    effect: differs
    summary: opset 16 shifts the boxes by half a pixel by default
    direction: up
    up: [{do: set_attr, name: coordinate_transformation_mode, value: output_half_pixel}]

  - name: RoiAlign-16-reference
    ops: {ai.onnx: RoiAlign}
    version: 1
    since: 16
    effect: unknown
    summary: >-
      only onnx's reference evaluator runs the original, and it shifts the boxes in opset 10 too
    direction: down
    when: [{negate: {test: ran_on_onnxruntime}}]

  - name: RoiAlign-16
    ops: {ai.onnx: RoiAlign}
    version: 1
    since: 16
    effect: differs
    summary: before opset 16, the boxes are not shifted by half a pixel
    direction: down
    when: [{attr: coordinate_transformation_mode, ne: output_half_pixel}]
    down: [{do: rewrite, name: roi_align_by_shifted_boxes}]

  - name: RoiAlign-16-unshifted
    ops: {ai.onnx: RoiAlign}
    version: 1
    since: 16
    effect: same
    summary: output_half_pixel is the behaviour of opset 10
    direction: down
    down: [{do: drop_attr, name: coordinate_transformation_mode}]

  - name: Scan-9
    ops: {ai.onnx: Scan}
    version: 1
    since: 9
    effect: differs
    summary: opset 9 no longer scans a batch of sequences

  - name: Scan-11
    ops: {ai.onnx: Scan}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{any_of: [{attr: scan_input_axes, lt: 0}, {attr: scan_output_axes, lt: 0}]}]

  - name: Scatter-11
    ops: {ai.onnx: Scatter}
    version: 1
    since: 11
    effect: fails
    summary: opset 11 deprecates it in favour of ScatterElements
    direction: up
    up: [{do: rename_op, to: ScatterElements}]

  - name: Scatter-11-down
    ops: {ai.onnx: Scatter}
    version: 1
    since: 11
    effect: unknown
    summary: opset 11 deprecates it, and allows negative indices
    direction: down

  - name: ScatterElements-16
    ops: {ai.onnx: ScatterElements}
    version: 2
    since: 16
    effect: fails
    summary: before opset 16, it lacks reduction
    when: [{attr: reduction, ne: none}]
    down: [{do: rewrite, name: scatter_without_reduction}]

  - name: ScatterElements-18
    ops: {ai.onnx: ScatterElements}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, it cannot reduce by max or min
    direction: down
    when: [{attr: reduction, one_of: [max, min]}]
    down: [{do: rewrite, name: scatter_without_reduction}]

  - name: ScatterElements-29
    ops: {ai.onnx: ScatterElements}
    version: 4
    since: 29
    effect: fails
    summary: before opset 29, it cannot reduce by mean
    direction: down
    when: [{attr: reduction, eq: mean}]

  - name: ScatterND-16
    ops: {ai.onnx: ScatterND}
    version: 2
    since: 16
    effect: fails
    summary: before opset 16, it lacks reduction
    when: [{attr: reduction, ne: none}]
    down: [{do: rewrite, name: scatter_without_reduction}]

  - name: ScatterND-18
    ops: {ai.onnx: ScatterND}
    version: 3
    since: 18
    effect: fails
    summary: before opset 18, it cannot reduce by max or min
    direction: down
    when: [{attr: reduction, one_of: [max, min]}]
    down: [{do: rewrite, name: scatter_without_reduction}]

  - name: ScatterND-29
    ops: {ai.onnx: ScatterND}
    version: 4
    since: 29
    effect: fails
    summary: before opset 29, it cannot reduce by mean
    direction: down
    when: [{attr: reduction, eq: mean}]

  - name: Selu-6
    ops: {ai.onnx: Selu}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Shape-15
    ops: {ai.onnx: Shape}
    version: 2
    since: 15
    effect: fails
    summary: before opset 15, it gives every axis
    direction: down
    when: [{any_of: [{attr: start, ne: 0}, {attr: end, present: true}]}]
    down: [{do: rewrite, name: shape_then_slice}]

  - name: Sigmoid-6
    ops: {ai.onnx: Sigmoid}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Slice-10
    ops: {ai.onnx: Slice}
    version: 1
    since: 10
    effect: fails
    summary: before opset 10, there are no steps
    direction: down
    when: [{input: 4, present: true}]
    down: [{do: rewrite, name: slice_without_steps}]

  - name: Slice-11
    ops: {ai.onnx: Slice}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{input: 3, lt: 0}]
    down: [{do: rewrite, name: count_slice_axes_from_front}]

  - name: Softmax-11
    ops: {ai.onnx: Softmax}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Softmax-13
    ops: {ai.onnx: Softmax}
    version: 2
    since: 13
    effect: differs
    summary: from opset 13 it works along one axis; before, over all the axes from that one on
    when: [{attr: axis, ne: -1}]
    unless:
      - any_of:
          - {all_of: [{input: 0, of: rank, eq: 1}, {attr: axis, eq: 0}]}
          - {all_of: [{input: 0, of: rank, eq: 2}, {attr: axis, eq: 1}]}
          - {all_of: [{input: 0, of: rank, eq: 3}, {attr: axis, eq: 2}]}
          - {all_of: [{input: 0, of: rank, eq: 4}, {attr: axis, eq: 3}]}
          - {all_of: [{input: 0, of: rank, eq: 5}, {attr: axis, eq: 4}]}
    up: [{do: rewrite, name: softmax_over_flattened}]
    down: [{do: rewrite, name: softmax_over_one_axis}]

  - name: SpaceToDepth-28
    ops: {ai.onnx: SpaceToDepth}
    version: 2
    since: 28
    effect: fails
    summary: before opset 28, there is no mode CRD
    direction: down
    when: [{attr: mode, ne: DCR}]
    down: [{do: rewrite, name: inline}]

  - name: Split-2
    ops: {ai.onnx: Split}
    version: 1
    since: 2
    effect: fails
    summary: opset 2 no longer takes the sizes as an input
    when: [{any_of: [{input: 1, present: true}, {attr: axis, present: false}]}]

  - name: Split-11
    ops: {ai.onnx: Split}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Split-13
    ops: {ai.onnx: Split}
    version: 3
    since: 13
    effect: fails
    summary: before opset 13, the sizes are an attribute
    direction: down
    when: [{input: 1, present: true}]
    down: [{do: rewrite, name: split_as_slices}]

  - name: Split-18-up
    ops: {ai.onnx: Split}
    version: 4
    since: 18
    effect: fails
    summary: from opset 18, equal parts need num_outputs
    direction: up
    when: [{input: 1, present: false}]
    up: [{do: rewrite, name: split_count}]

  - name: Split-18
    ops: {ai.onnx: Split}
    version: 4
    since: 18
    effect: fails
    summary: before opset 18, there is no num_outputs, and equal parts must fit exactly
    direction: down
    when: [{attr: num_outputs, present: true}]
    down: [{do: rewrite, name: split_sizes}]

  - name: Sqrt-6
    ops: {ai.onnx: Sqrt}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Squeeze-11
    ops: {ai.onnx: Squeeze}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Squeeze-13
    ops: {ai.onnx: Squeeze}
    version: 2
    since: 13
    effect: unknown
    summary: opset 13 takes the axes as an input, and engines disagree on what an empty list means
    when: [{any_of: [{attr: axes, of: length, eq: 0}, {input: 1, of: shape, eq: [0]}]}]

  - name: Sub-6
    ops: {ai.onnx: Sub}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Sub-7-up
    ops: {ai.onnx: Sub}
    version: 2
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Sub-7
    ops: {ai.onnx: Sub}
    version: 2
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Sub-14
    ops: {ai.onnx: Sub}
    version: 4
    since: 14
    effect: fails
    summary: before opset 14, it takes no 8-bit or 16-bit integers
    direction: down
    when: [{input: 0, of: dtype, one_of: [int8, int16, uint8, uint16]}]
    down: [{do: rewrite, name: compute_as, args: {type: int32}}]

  - name: Sum-6
    ops: {ai.onnx: Sum}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Sum-8
    ops: {ai.onnx: Sum}
    version: 2
    since: 8
    effect: fails
    summary: before opset 8, the inputs do not broadcast
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]

  - name: Tanh-6
    ops: {ai.onnx: Tanh}
    version: 1
    since: 6
    effect: same
    summary: opset 6 removes consumed_inputs, a hint about memory
    up: [{do: drop_attr, name: consumed_inputs}]

  - name: Tile-6
    ops: {ai.onnx: Tile}
    version: 1
    since: 6
    effect: differs
    summary: opset 6 repeats along every axis, and no longer along one

  - name: TopK-10
    ops: {ai.onnx: TopK}
    version: 1
    since: 10
    effect: fails
    summary: opset 10 takes k as an input
    up: [{do: rewrite, name: top_k_count}]
    down: [{do: rewrite, name: top_k_count}]

  - name: TopK-11
    ops: {ai.onnx: TopK}
    version: 2
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: TreeEnsembleClassifier-3
    ops: {ai.onnx.ml: TreeEnsembleClassifier}
    version: 1
    since: 16
    effect: fails
    summary: >-
      before ai.onnx.ml opset 3, it lacks base_values_as_tensor, class_weights_as_tensor,
      nodes_hitrates_as_tensor, nodes_values_as_tensor
    when:
      - any_of:
          - {attr: base_values_as_tensor, present: true}
          - {attr: class_weights_as_tensor, present: true}
          - {attr: nodes_hitrates_as_tensor, present: true}
          - {attr: nodes_values_as_tensor, present: true}

  - name: TreeEnsembleClassifier-5
    ops: {ai.onnx.ml: TreeEnsembleClassifier}
    version: 2
    since: 21
    effect: fails
    summary: ai.onnx.ml opset 5 deprecates it in favour of TreeEnsemble

  - name: TreeEnsembleRegressor-3
    ops: {ai.onnx.ml: TreeEnsembleRegressor}
    version: 1
    since: 16
    effect: fails
    summary: >-
      before ai.onnx.ml opset 3, it lacks base_values_as_tensor, nodes_hitrates_as_tensor,
      nodes_values_as_tensor, target_weights_as_tensor
    when:
      - any_of:
          - {attr: base_values_as_tensor, present: true}
          - {attr: nodes_hitrates_as_tensor, present: true}
          - {attr: nodes_values_as_tensor, present: true}
          - {attr: target_weights_as_tensor, present: true}

  - name: TreeEnsembleRegressor-5
    ops: {ai.onnx.ml: TreeEnsembleRegressor}
    version: 2
    since: 21
    effect: fails
    summary: ai.onnx.ml opset 5 deprecates it in favour of TreeEnsemble

  - name: Unsqueeze-11
    ops: {ai.onnx: Unsqueeze}
    version: 1
    since: 11
    effect: fails
    summary: before opset 11, an axis cannot count from the back
    direction: down
    when: [{attr: axes, lt: 0}]
    down: [{do: rewrite, name: count_axes_from_front}]

  - name: Upsample-7
    ops: {ai.onnx: Upsample}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 takes a scale for every axis, and renames the modes

  - name: Upsample-10
    ops: {ai.onnx: Upsample}
    version: 3
    since: 10
    effect: fails
    summary: opset 10 deprecates it in favour of Resize
    direction: up
    up: [{do: rewrite, name: upsample_as_resize}]

  - name: Upsample-10-down
    ops: {ai.onnx: Upsample}
    version: 3
    since: 10
    effect: same
    summary: opset 10 only deprecates it
    direction: down

  - name: Xor-7-up
    ops: {ai.onnx: Xor}
    version: 1
    since: 7
    effect: fails
    summary: opset 7 broadcasts as NumPy does, and no longer from a given axis
    direction: up
    when: [{any_of: [{attr: broadcast, present: true}, {attr: axis, present: true}]}]
    up: [{do: rewrite, name: align_for_broadcasting}]

  - name: Xor-7
    ops: {ai.onnx: Xor}
    version: 1
    since: 7
    effect: fails
    summary: before opset 7, the inputs do not broadcast as in NumPy
    direction: down
    when: [{negate: {test: inputs_have_one_shape}}]
