# Programs that the Predictor's own passes break, even on the release that saved them.
# conformance/paddle/test_passes.py runs them on the real releases.
registry: paddle
rules:
  - name: scale-of-a-shared-product
    ops: {program: scale}
    <<: &from-2 {effect: fails, after: 1.8.5, since: 2.6.2, direction: always}
    summary: &shared it is fused into the product before it, whose result another operator still needs
    when:
      - &float32 {input: 0, of: dtype, eq: float32}
      - {attr: bias, eq: 0}
      - {input: ScaleTensor, present: false}
      - {test: follows_a_shared_product}
    up: [{do: rewrite, name: copy_input}]

  - name: dropout-of-a-shared-product
    ops: {program: dropout}
    <<: *from-2
    summary: *shared
    when: [*float32, {test: scales_in_inference}, {test: follows_a_shared_product}]
    up: [{do: rewrite, name: copy_input}]

  - name: linear-layer-of-weights
    ops: {program: matmul_v2}
    also: {program: [matmul, mul]}
    <<: &always {effect: fails, direction: always}
    summary: the Predictor crashes when it works out in advance a linear layer of weights alone
    says: Segmentation fault
    when: [*float32, {test: is_a_linear_layer_of_weights}]
    up: [{do: rewrite, name: copy_output}]

  - name: fetch-of-a-weight
    ops: {program: fetch}
    <<: *from-2
    summary: the Predictor crashes on an output that no operator computes, such as a weight
    says: Segmentation fault
    when: [{test: reads_what_no_node_writes}]

  - name: one-result-fetched-twice
    ops: {pir: fetch}
    <<: *always
    summary: the Predictor loses an output that is also another one
    says: The variable named ... is not found in the scope of the executor
    when: [{test: repeats_an_output}]
    up: [{do: rewrite, name: copy_input}]

  - name: quantised-weights
    ops: {pir: dequantize_linear}
    also:
      pir: [
        quantize_linear, fake_quantize_moving_average_abs_max, fake_quantize_range_abs_max,
        fake_quantize_dequantize_moving_average_abs_max, moving_average_abs_max_scale,
      ]
    <<: *always
    summary: in PIR the Predictor cannot prepare quantised weights
    says: Tensor holds no memory
    when: [{test: is_folded_with_statistics}]

  - name: constants-cannot-be-folded
    ops: {pir: batch_norm}
    also: {pir: [eigvalsh, equal_all, matrix_rank, matrix_rank_tol, unique]}
    <<: *always
    summary: in PIR the Predictor fails to work it out in advance, since it reads only weights
    when: [{test: is_folded}]

  - name: branch-on-a-constant
    ops: {pir: if}
    <<: *always
    summary: in PIR the Predictor fails to take in advance a branch that depends only on weights
    says: The size 0 of regions must be equal to 2
    when: [{test: branches_on_a_constant}]

  - name: loop-counter-is-folded
    ops: {pir: increment}
    <<: *always
    summary: in PIR the Predictor takes this counter for a constant, and its loop never ends
    when: [{test: changes_a_constant_in_a_loop}]
