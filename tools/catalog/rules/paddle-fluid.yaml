# What Paddle 1.8 cannot do with a later model, though its signatures allow it.
registry: paddle
rules:
  - name: no-tensors-without-dimensions
    ops: {program: fill_constant}
    also:
      program: [
        feed, assign_value, reduce_sum, reduce_mean, reduce_max, reduce_min, reduce_prod,
        reduce_all, reduce_any, mean, frobenius_norm, p_norm, l1_norm, dist, slice, strided_slice,
        trace, matmul, dot, kldiv_loss, nll_loss, size, reshape2, gather, gather_nd, accuracy,
        allclose, uniform_random, gaussian_random,
      ]
    summary: its result has no dimension, and Paddle 1.8 gives it one or fails on it
    <<: &down-to-1 {effect: fails, after: 1.8.5, since: 2.6.2, direction: down}
    effect: differs
    when: [{output: 0, of: rank, eq: 0}]

  - name: no-operands-without-dimensions
    ops: {program: elementwise_add}
    also:
      program: [
        elementwise_sub, elementwise_mul, elementwise_div, elementwise_max, elementwise_min,
        elementwise_pow, elementwise_mod, elementwise_floordiv, equal, not_equal, less_than,
        less_equal, greater_than, greater_equal,
      ]
    summary: Paddle 1.8 cannot broadcast an operand that has no dimension
    <<: *down-to-1
    when:
      - any_of: [{input: X, of: rank, eq: 0}, {input: Y, of: rank, eq: 0}]

  - name: feed-dtypes
    ops: {program: feed}
    summary: Paddle 1.8's Predictor only takes float32, int32 and int64, and turns others into int32
    <<: *down-to-1
    when: [{output: Out, of: dtype, none_of: [float32, int32, int64]}]

  - name: fetch-dtypes
    ops: {program: fetch}
    summary: Paddle 1.8's Predictor only hands out float32, int32 and int64
    <<: *down-to-1
    when: [{input: X, of: dtype, none_of: [float32, int32, int64]}]

  - name: reduction-without-axes
    ops: {program: reduce_sum}
    also: {program: [reduce_mean, reduce_max, reduce_min, reduce_prod, reduce_all, reduce_any]}
    summary: an empty dim means every axis, which Paddle 1.8 spells reduce_all
    says: The input dim dimensions of ReduceOp should be greater than 0
    <<: *down-to-1
    when: [{attr: dim, of: length, eq: 0}]
    down:
      - {do: set_attr, name: dim, value: {type: "int32[]", value: [0]}}
      - {do: set_attr, name: reduce_all, value: true}

  - name: sum-widens-integers
    ops: {program: reduce_sum}
    summary: the sum is int64, and Paddle 1.8 would keep the dtype of its input
    <<: *down-to-1
    effect: differs
    when:
      - {input: X, of: dtype, one_of: [bool, int32]}
      - {output: Out, of: dtype, eq: int64}

  - name: comparison-broadcasts-second-only
    ops: {program: equal}
    also: {program: [not_equal, less_than, less_equal, greater_than, greater_equal]}
    summary: Paddle 1.8 only broadcasts the second operand of a comparison
    <<: *down-to-1
    when: [{test: first_operand_is_spread}]
    down: [{do: rewrite, name: spread_operands}]

  - name: dot-gives-a-column
    ops: {program: dot}
    summary: the products of rows are a vector, and Paddle 1.8 gives a column
    <<: *down-to-1
    effect: differs
    when: [{input: X, of: rank, eq: 2}]

  - name: squeeze-of-a-wider-axis
    ops: {program: squeeze2}
    summary: Paddle 1.8 rejects an axis whose size is not 1, where later releases skip it
    <<: *down-to-1
    when: [{test: squeezes_a_wider_axis}]

  - name: p_norm-orders
    ops: {program: p_norm}
    summary: Paddle 1.8 only has norms of a positive, finite order
    <<: *down-to-1
    when:
      - any_of: [{attr: porder, le: 0}, {attr: porder, eq: inf}]

  - name: roll-without-axes
    ops: {program: roll}
    summary: Paddle 1.8 cannot roll the flattened tensor
    <<: *down-to-1
    # Once roll-dims-renamed has been followed, the axes are in dims.
    when: [{attr: axis, of: length, eq: 0}, {attr: dims, present: false}]

  - name: grid-of-another-size
    ops: {program: grid_sampler}
    summary: Paddle 1.8 needs a grid of the image's height and width
    <<: *down-to-1
    when: [{test: grid_resizes}]

  - name: embedding-of-int64
    ops: {program: lookup_table_v2}
    version: 1
    after: 1.8.5
    since: 2.6.2
    direction: up
    effect: same
    summary: int64 indices, the only ones that Paddle 1.8 takes, look up the same rows

  - name: embedding-of-int32
    ops: {program: lookup_table_v2}
    summary: Paddle 1.8 only looks up int64 indices
    version: 1
    <<: *down-to-1
    when: [{input: Ids, of: dtype, ne: int64}]

  - name: batch_norm-after-computed-bias
    ops: {program: batch_norm}
    summary: >-
      Paddle 1.8 crashes while fusing it with the convolution before it, whose bias is
      computed rather than stored
    <<: *down-to-1
    when: [{test: follows_convolution_with_computed_bias}]
    down: [{do: rewrite, name: copy_input}]
