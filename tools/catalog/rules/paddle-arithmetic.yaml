# Functions of two tensors, and reductions.
registry: paddle
rules:
  - name: integer-division-of-negatives
    ops: {program: elementwise_floordiv}
    also: {program: [elementwise_mod]}
    effect: differs
    summary: >-
      where the signs differ, Paddle 1.8 divides integers towards zero and later releases
      towards minus infinity
    after: 1.8.5
    since: 2.6.2
    when: [{input: X, of: dtype, one_of: [int32, int64]}]
    up: &division [{do: rewrite, name: integer_division_as_saved}]
    down: *division

  - name: mod-of-tiny-negatives
    ops: {program: elementwise_mod}
    effect: differs
    summary: a remainder that rounds up to the divisor is 0 in Paddle 1.8, and the divisor later
    after: 1.8.5
    since: 2.6.2
    when: [{input: X, of: dtype, one_of: [float32, float64]}]
    up: [{do: rewrite, name: remainder_taken_twice}]

  - name: pow-swaps-operands
    ops: {program: elementwise_pow}
    effect: differs
    summary: if the base has fewer dimensions than the exponent, Paddle 1.8 swaps the two
    after: 1.8.5
    since: 2.6.2
    when: [{test: first_operand_has_lower_rank}]
    up: &power [{do: rewrite, name: power_as_saved}]
    down: *power

  - name: extremum-of-nan
    ops: {program: elementwise_max, pir: maximum}
    also: {program: [elementwise_min], pir: [minimum]}
    effect: differs
    summary: a NaN in the first operand gives the second operand before 3.1.0, and NaN from then on
    since: 3.1.0
    when: [{input: 0, of: dtype, one_of: [float32, float64]}]
    up: &extremum [{do: rewrite, name: extremum_by_comparison}]
    down: *extremum

  - name: equality-tolerance
    ops: {program: equal, pir: equal}
    also: {program: [not_equal], pir: [not_equal, equal_, not_equal_]}
    effect: differs
    summary: floats count as equal within 1e-8 before 3.1.0, and within 1e-15 from then on
    since: 3.1.0
    when: [{input: 0, of: dtype, one_of: [float32, float64]}]
    unless: [{input: 0, of: dtype, eq: float32}, {test: compares_with_coarse_constant}]
    up: &equality [{do: rewrite, name: equality_within_saved_tolerance}]
    down: *equality

  - name: allclose-tolerances-as-text
    ops: {program: allclose}
    effect: fails
    summary: rtol and atol are floats in Paddle 1.8 and text later
    says: Cannot get attribute (rtol) by type std::string, its type is float
    after: 1.8.5
    since: 2.6.2
    direction: up
    up: [{do: rewrite, name: allclose_by_formula}]

  - name: sum-of-int32
    ops: {program: reduce_sum}
    effect: differs
    summary: a sum of int32 is int32 in Paddle 1.8, and int64 later
    since: 2.6.2
    direction: always
    when:
      - {input: X, of: dtype, eq: int32}
      - {output: Out, of: dtype, eq: int32}
      - {attr: out_dtype, eq: -1}
    up: [{do: rewrite, name: sum_in_saved_dtype}]
