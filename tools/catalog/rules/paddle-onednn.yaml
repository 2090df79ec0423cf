# Where a release with its default settings departs from the same release with oneDNN off.
registry: paddle-onednn
rules:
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
    also: {program: [nearest_interp_v2, bilinear_interp, nearest_interp]}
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
    up: [{do: rewrite, name: copy_input}]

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
    ops: {pir: round}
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
    effect: differs
    summary: if the dividend has fewer elements than the divisor, oneDNN can swap the two
    direction: always
    when: [{input: 0, of: dtype, eq: float32}, {test: first_operand_may_be_smaller}]
    up: [{do: rewrite, name: compute_in_float64, args: {inputs: 2}}]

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
    also: {program: [elementwise_sub]}
    effect: fails
    summary: it is fused with the activation after it, though oneDNN has no kernel for float64
    says: oneDNN activation fuses require use_mkldnn=True
    direction: always
    when: [{input: 0, of: dtype, eq: float64}, {test: feeds_only_an_activation}]
    up: *unfused

  - name: fused-clip-ignores-tensors
    ops: {program: clip}
    effect: differs
    summary: it is fused into the operator before it, which ignores bounds that are tensors
    direction: always
    when:
      - {input: 0, of: dtype, eq: float32}
      - any_of: [{input: Min, present: true}, {input: Max, present: true}]
      - {test: follows_a_fusing_operator}
    up: [{do: rewrite, name: copy_input}]
