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
    summary: a vanishingly small number of the opposite sign leaves 0 in Paddle 1.8, later the divisor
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

  - name: equality-tolerance
    ops: {program: equal, pir: equal}
    also: {program: [not_equal], pir: [not_equal, equal_, not_equal_]}
    effect: differs
    summary: floats count as equal within 1e-8 before 3.1.0, and within 1e-15 from then on
    since: 3.1.0
    when: [{input: 0, of: dtype, one_of: [float32, float64]}]
    unless:
      - any_of:
          - all_of: [{input: 0, of: dtype, eq: float32}, {test: compares_with_coarse_constant}]
          - {test: operands_are_one_tensor}  # the usual test for NaN
    up: &equality [{do: rewrite, name: equality_within_saved_tolerance}]
    down: *equality

  - name: equal_all-tolerance
    ops: {program: equal_all, pir: equal_all}
    effect: differs
    summary: floats count as equal within 1e-8 before 3.1.0, and within 1e-15 from then on
    since: 3.1.0
    when: [{input: 0, of: dtype, one_of: [float32, float64]}]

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

  - name: top_k-ties
    ops: {program: top_k}
    effect: differs
    summary: among equal values, other indices are chosen from 3.0.0 on
    after: 2.6.2
    since: 3.0.0
    when: [{test: indices_are_used}]

  - name: matrix_rank-dtype
    ops: {program: matrix_rank, pir: matrix_rank}
    also: {program: [matrix_rank_atol_rtol], pir: [matrix_rank_tol, matrix_rank_atol_rtol]}
    effect: differs
    summary: the rank is int32 before 3.1.0, and int64 from then on
    since: 3.1.0

  - name: pow-of-negative-zero
    ops: {program: pow}
    effect: differs
    summary: -0 to an odd negative power is minus infinity in Paddle 1.8, and infinity later
    after: 1.8.5
    since: 2.6.2
    when: [{test: exponent_is_odd_and_negative}]

  - name: exp-of-integers
    ops: {program: exp}
    effect: differs
    summary: the exponential of an integer is an integer in Paddle 1.8, and a float32 later
    after: 1.8.5
    since: 2.6.2
    when: [{input: X, of: dtype, one_of: [int32, int64]}]

  - name: fill_constant-beyond-double
    ops: {program: fill_constant}
    effect: differs
    summary: Paddle 1.8 keeps every digit of this int64, and later releases round it to a float64
    after: 1.8.5
    since: 2.6.2
    when: [{attr: dtype, eq: 3}, {test: integer_needs_more_than_a_double}]
