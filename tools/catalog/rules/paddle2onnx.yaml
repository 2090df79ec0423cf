# Attributes that paddle2onnx reads without a default, and that newer exports leave out.
registry: paddle2onnx
rules:
  - name: swish-needs-beta
    ops: {program: swish}
    effect: fails
    direction: always
    until: "1.3.1"
    summary: paddle2onnx aborts without beta, which newer exports leave out
    says: "Cannot found attribute beta in op: swish"
    when: [{attr: beta, present: false}]
    explains: [beta]
    up: [{do: fill_attr, name: beta, value: {type: float32, value: 1.0}}]

  - name: relu6-needs-threshold
    ops: {program: relu6}
    effect: fails
    direction: always
    until: "1.3.1"
    summary: paddle2onnx aborts without threshold, which newer exports leave out
    says: "Cannot found attribute threshold in op: relu6"
    when: [{attr: threshold, present: false}]
    explains: [threshold]
    up: [{do: fill_attr, name: threshold, value: {type: float32, value: 6.0}}]

  - name: assign_value-needs-typed-list
    ops: {program: assign_value}
    effect: fails
    direction: always
    until: "1.3.1"
    summary: paddle2onnx reads the numbers from a list for their type, and Paddle 3 saves them in values
    says: "Cannot found attribute fp32_values in op: assign_value"
    when:
      - {attr: values, present: true}
      - {attr: fp32_values, present: false}
      - {attr: int32_values, present: false}
      - {attr: int64_values, present: false}
    explains: [fp32_values, int32_values, int64_values]
    up: [{do: rewrite, name: restore_typed_values}]

  - name: set_value-needs-typed-list
    ops: {program: set_value}
    effect: fails
    direction: always
    until: 2.0.2rc3
    summary: paddle2onnx reads the numbers from a list for their type, and newer exports use values
    says: "Cannot found attribute fp32_values in op: set_value"
    when:
      - {attr: values, of: length, gt: 0}
      - {attr: fp32_values, present: false}
      - {attr: int32_values, present: false}
      - {attr: int64_values, present: false}
    explains: [fp32_values, int32_values, int64_values]
    up: [{do: rewrite, name: restore_typed_values}]

  - name: float64-read-as-zero
    ops: {pir: leaky_relu}
    also: {pir: [leaky_relu_, group_norm]}
    effect: differs
    direction: always
    since: 2.0.2rc3
    summary: paddle2onnx silently writes 0 for a slope or an epsilon that Paddle 3.3 saved as float64
    when: [{test: has_a_float64_attribute}]

  - name: squeeze-of-a-wider-axis
    ops: {program: squeeze2, pir: squeeze}
    effect: unknown
    direction: always
    summary: Paddle keeps an axis that is longer than 1, and ONNX's Squeeze refuses it
    when: [{test: squeezes_a_wider_axis}]
