# Functions of one tensor. conformance/paddle/sweep measures each rule on the real releases.
registry: paddle
rules:
  - name: leaky_relu-alpha-above-1
    ops: {program: leaky_relu}
    effect: differs
    summary: with alpha above 1, Paddle 1.8 scales the positive values and later releases the negative
    version: 1
    after: 1.8.5
    since: 2.6.2
    when: [{attr: alpha, gt: 1}]
    up: &leaky [{do: rewrite, name: leaky_relu_by_sign}]
    down: *leaky

  - name: elu-alpha-not-positive
    ops: {program: elu}
    effect: differs
    summary: with alpha 0 or below, Paddle 1.8 applies the exponential part to the positive values
    after: 1.8.5
    since: 2.6.2
    when: [{attr: alpha, le: 0}]
    up: &elu [{do: rewrite, name: elu_by_formula}]
    down: *elu

  - name: hard_shrink-negative-threshold
    ops: {program: hard_shrink}
    effect: differs
    summary: with a negative threshold, Paddle 1.8 doubles the values between it and its opposite
    version: 1
    after: 1.8.5
    since: 2.6.2
    when: [{attr: threshold, lt: 0}]
    up: [{do: rewrite, name: hard_shrink_counting_twice}]
    down: [{do: rewrite, name: hard_shrink_by_comparison}]

  - name: hard_shrink-at-threshold
    ops: {program: hard_shrink, pir: hardshrink}
    effect: differs
    summary: a value exactly at the threshold becomes 0 before 3.1.1, and is kept from then on
    since: 3.1.1
    when: [{attr: threshold, gt: 0}]
    up: &shrink [{do: rewrite, name: hard_shrink_by_comparison}]
    down: *shrink

  - name: hard_swish-parameters
    ops: {program: hard_swish}
    effect: differs
    summary: later releases ignore threshold, scale and offset, and use 6, 6 and 3
    after: 1.8.5
    since: 2.6.2
    when:
      - any_of: [{attr: threshold, ne: 6}, {attr: scale, ne: 6}, {attr: offset, ne: 3}]
    explains: [threshold, scale, offset]
    up: [{do: rewrite, name: hard_swish_by_formula}]
    down: [{do: drop_attr, name: threshold}, {do: drop_attr, name: scale}, {do: drop_attr, name: offset}]

  - name: relu6-threshold
    ops: {program: relu6}
    effect: differs
    summary: later releases ignore the threshold and cap at 6
    after: 1.8.5
    since: 2.6.2
    direction: up
    when: [{attr: threshold, ne: 6}]
    explains: [threshold]
    up:
      - {do: rename_op, to: brelu}
      - {do: rename_attr, name: threshold, to: t_max}
      - {do: set_attr, name: t_min, value: {type: float32, value: 0}}

  - name: swish-beta
    ops: {program: swish}
    effect: differs
    summary: later releases ignore beta and use 1
    after: 1.8.5
    since: 2.6.2
    direction: up
    when: [{attr: beta, ne: 1}]
    explains: [beta]
    up: [{do: rewrite, name: swish_by_formula}]

  # From 8 on, the two formulas agree to within 1e-6.
  - name: mish-low-threshold
    ops: {program: mish}
    effect: differs
    summary: Paddle 1.8 also approximates below minus the threshold, which shows if that is under 8
    after: 1.8.5
    since: 2.6.2
    when: [{attr: threshold, lt: 8}]
    up: [{do: rewrite, name: mish_with_lower_threshold}]

  - name: thresholded_relu-value
    ops: {program: thresholded_relu}
    effect: differs
    summary: before 3.0.0, value is ignored and whatever is below the threshold becomes 0
    after: 2.6.2
    since: 3.0.0
    direction: down
    when: [{attr: value, ne: 0}]
    down: [{do: rewrite, name: thresholded_relu_with_value}]

  - name: round-ties
    ops: {program: round, pir: round}
    also: {pir: [round_]}
    effect: differs
    summary: ties round away from zero in 2.6.2 and 3.0.0, and to the even number before and after
    after: 1.8.5
    since: 2.6.2
    until: 3.1.0
    when: [{input: 0, of: dtype, one_of: [float16, bfloat16, float32, float64]}]
    up: &round [{do: rewrite, name: round_as_saved}]
    down: *round

  - name: round-ties-at-the-end
    ops: {program: round}
    effect: differs
    summary: >-
      Paddle 1.8 rounds ties to the even number, except in the last few elements of a tensor
      whose size is no multiple of 8 (4 for float64)
    after: 1.8.5
    since: 2.6.2
    unless: [{test: fills_whole_registers}]
    down: *round

  - name: round-decimals
    ops: {program: round}
    effect: differs
    summary: before 3.0.0, decimals is ignored and the result is a whole number
    after: 2.6.2
    since: 3.0.0
    direction: down
    when: [{attr: decimals, ne: 0}]
    down: *round

  - name: digamma-of-zero
    ops: {program: digamma, pir: digamma}
    effect: differs
    summary: the digamma of 0 is NaN before 3.1.0, and an infinity from then on
    since: 3.1.0

  - name: float16-rounding
    ops: {program: cast, pir: cast}
    effect: differs
    summary: a cast to float16 drops the surplus digits before 3.2.0, and rounds from then on
    since: 3.2.0
    when:
      - {output: 0, of: dtype, eq: float16}
      - {input: 0, of: dtype, none_of: [float16, bool, int8, uint8]}

  - name: bfloat16-rounding
    ops: {program: cast}
    effect: differs
    summary: a cast to bfloat16 drops the surplus digits before 3.0.0, and rounds from then on
    after: 2.6.2
    since: 3.0.0
    when:
      - {output: 0, of: dtype, eq: bfloat16}
      - {input: 0, of: dtype, none_of: [bfloat16, bool, int8, uint8]}
