# Axes, ranks and indexing.
registry: paddle
rules:
  - name: flip-dims-renamed
    ops: {program: flip}
    effect: fails
    summary: the attribute is called dims in Paddle 1.8, and axis later
    after: 1.8.5
    since: 2.6.2
    version: 1
    explains: [dims, axis]
    up: &to-axis [{do: rename_attr, name: dims, to: axis}]
    down: &to-dims [{do: rename_attr, name: axis, to: dims}]

  - name: roll-dims-renamed
    ops: {program: roll}
    effect: differs
    summary: the attribute is called dims in Paddle 1.8, and axis later; each ignores the other
    after: 1.8.5
    since: 2.6.2
    version: 1
    when:
      - any_of: [{attr: dims, of: length, gt: 0}, {attr: axis, of: length, gt: 0}]
    explains: [dims, axis]
    up: *to-axis
    down: *to-dims

  - name: trace-dims-renamed
    ops: {program: trace}
    effect: differs
    summary: dim1 and dim2 of Paddle 1.8 are axis1 and axis2 later; each ignores the other's
    after: 1.8.5
    since: 2.6.2
    version: 1
    explains: [dim1, dim2, axis1, axis2]
    up:
      - {do: fill_attr, name: dim1, value: {type: int32, value: -2}}
      - {do: fill_attr, name: dim2, value: {type: int32, value: -1}}
      - {do: rename_attr, name: dim1, to: axis1}
      - {do: rename_attr, name: dim2, to: axis2}
    down:
      - {do: fill_attr, name: axis1, value: {type: int32, value: 0}}
      - {do: fill_attr, name: axis2, value: {type: int32, value: 1}}
      - {do: rename_attr, name: axis1, to: dim1}
      - {do: rename_attr, name: axis2, to: dim2}

  - name: trace-offset-sign
    ops: {program: trace, pir: trace}
    effect: differs
    summary: if axis1 comes after axis2, the offset counts the other way from 3.1.0 on
    since: 3.1.0
    when: [{attr: offset, ne: 0}, {test: axes_are_in_reverse}]
    up: &negated [{do: rewrite, name: negate_offset}]
    down: *negated

  # The file declares the shape that its release gave, so the saving release need not be known.
  - name: scalar-results
    ops: {program: reduce_sum}
    also:
      program: [
        reduce_mean, reduce_max, reduce_min, reduce_prod, reduce_all, reduce_any, reduce_amax,
        reduce_amin, mean, frobenius_norm, l1_norm, logsumexp, dist, slice, strided_slice, trace,
        matmul, matmul_v2, dot, kldiv_loss, nll_loss, size, p_norm, arg_max, arg_min, accuracy,
      ]
    effect: differs
    summary: a single number was saved with the shape [1], and the target gives it no dimension
    after: 1.8.5
    since: 2.6.2
    direction: always
    when: [{test: loses_its_only_dimension}]
    up: &dimension [{do: rewrite, name: restore_dimension}]

  - name: dot-of-rows
    ops: {program: dot}
    effect: differs
    summary: the products of rows were saved as a column, and the target gives a vector
    after: 1.8.5
    since: 2.6.2
    direction: always
    when: [{output: Out, of: rank, eq: 2}]
    up: *dimension

  - name: linspace-dtype
    ops: {program: linspace}
    effect: fails
    summary: later releases need the attribute dtype, which Paddle 1.8 takes from Start
    says: Attribute (dtype) is not set correctly
    version: 1
    after: 1.8.5
    since: 2.6.2
    direction: always
    when: [{attr: dtype, present: false}]
    up: [{do: rewrite, name: linspace_dtype_from_start}]

  - name: strided_slice-end-clamped
    ops: {program: strided_slice}
    effect: differs
    summary: going backwards past the beginning, Paddle 2 leaves out the first element
    after: 1.8.5
    since: 2.6.2
    when: &bounds [{test: slice_bounds_read_differently}]
    up: &respell [{do: rewrite, name: respell_slice_bounds}]
    down: *respell

  - name: slice-bounds-as-in-python
    ops: {program: strided_slice}
    also: {program: [set_value, slice]}
    effect: differs
    summary: >-
      from 3.0.0 on, the bounds mean what they do in Python; before, going backwards to -1
      reaches the beginning, and bounds that cross are an error
    after: 2.6.2
    since: 3.0.0
    when: *bounds
    up: *respell
    down: *respell

  - name: negative-indices
    ops: {program: gather}
    also: {program: [gather_nd, index_select, scatter, scatter_nd_add, take_along_axis, index_add]}
    effect: fails
    summary: >-
      the index may be negative, which counts from the end from 3.0.0 on, and before that is an
      error or reads stray memory
    after: 2.6.2
    since: 3.0.0
    direction: down
    when: [{test: index_may_be_negative}]
    down: [{do: rewrite, name: count_indices_from_start}]

  - name: gather-negative-axis
    ops: {program: gather}
    effect: differs
    summary: a negative axis counts from the end from 3.0.0 on, and before that gives another shape
    after: 2.6.2
    since: 3.0.0
    when: [{attr: axis, lt: 0}]
    down: [{do: rewrite, name: count_axis_from_start}]

  - name: einsum-ellipsis
    ops: {program: einsum}
    effect: fails
    summary: from 3.0.0 on, the kernel expects an ellipsis to have been replaced by labels
    after: 2.6.2
    since: 3.0.0
    direction: up
    when: [{test: equation_has_ellipsis}]
    up: [{do: rewrite, name: spell_out_ellipsis}]

  - name: einsum-broadcasts
    ops: {program: einsum}
    effect: fails
    summary: before 3.0.0, a label must have the same size in every operand
    after: 2.6.2
    since: 3.0.0
    direction: down
    when: [{test: label_has_two_sizes}]

  - name: sum-of-nothing
    ops: {program: reduce_sum}
    effect: fails
    summary: before 3.0.0, an empty tensor cannot be summed
    after: 2.6.2
    since: 3.0.0
    direction: down
    when: [{test: input_may_be_empty}]

  - name: mean-of-nothing
    ops: {program: reduce_mean, pir: mean}
    effect: fails
    summary: before 3.1.0, an empty tensor has no mean
    since: 3.1.0
    direction: down
    when: [{test: input_is_empty}]

  - name: logsumexp-of-nothing
    ops: {program: logsumexp, pir: logsumexp}
    effect: fails
    summary: before 3.1.1, an empty tensor has no logsumexp
    since: 3.1.1
    direction: down
    when: [{test: input_is_empty}]

  - name: fetch-of-an-input
    ops: {pir: fetch}
    effect: fails
    summary: from 3.1.0 on, an input cannot also be an output
    says: More than one shadow output named with ... found
    since: 3.1.0
    direction: always
    when: [{test: reads_a_model_input}]
