# Attributes that paddle2onnx reads without a default, and that newer exports leave out.
registry: paddle2onnx
rules:
  - name: swish-needs-beta
    ops: {program: swish}
    effect: fails
    direction: always
    summary: paddle2onnx aborts without beta, which newer exports leave out
    says: "Cannot found attribute beta in op: swish"
    when: [{attr: beta, present: false}]
    explains: [beta]
    up: [{do: fill_attr, name: beta, value: {type: float32, value: 1.0}}]

  - name: relu6-needs-threshold
    ops: {program: relu6}
    effect: fails
    direction: always
    summary: paddle2onnx aborts without threshold, which newer exports leave out
    says: "Cannot found attribute threshold in op: relu6"
    when: [{attr: threshold, present: false}]
    explains: [threshold]
    up: [{do: fill_attr, name: threshold, value: {type: float32, value: 6.0}}]

  - name: assign_value-needs-typed-list
    ops: {program: assign_value}
    effect: fails
    direction: always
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
    summary: paddle2onnx reads the numbers from a list for their type, and newer exports use values
    says: "Cannot found attribute fp32_values in op: set_value"
    when:
      - {attr: values, of: length, gt: 0}
      - {attr: fp32_values, present: false}
      - {attr: int32_values, present: false}
      - {attr: int64_values, present: false}
    explains: [fp32_values, int32_values, int64_values]
    up: [{do: rewrite, name: restore_typed_values}]
