# What one-node runs cannot show.
registry: openvino
rules:
  - name: int8-between-dequantise-and-quantise
    ops: {ai.onnx: Conv}
    also: {ai.onnx: [Gemm, MatMul]}
    effect: unknown
    direction: always
    summary: >-
      OpenVINO does not compute this int8 product as newer onnxruntime releases do,
      and a quantised network magnifies the difference
    when: [{test: is_quantised_product}]

  - name: half-pixel-boxes
    ops: {ai.onnx: RoiAlign}
    effect: unknown
    direction: always
    summary: OpenVINO has given other results for half-pixel boxes, and for their rewrite too
    when: [{attr: coordinate_transformation_mode, one_of: [half_pixel]}]

  - name: values-need-typed-list
    ops: {program: assign_value}
    also: {program: [set_value]}
    effect: fails
    direction: always
    until: 2026.5.1
    summary: OpenVINO reads the numbers from a list for their type, and newer exports use values
    when:
      - {attr: values, of: length, gt: 0}
      - {attr: fp32_values, present: false}
      - {attr: int32_values, present: false}
      - {attr: int64_values, present: false}
    explains: [fp32_values, int32_values, int64_values]
    up: [{do: rewrite, name: restore_typed_values}]

  - name: list-of-scalars
    ops: {program: assign_value}
    also: {program: [set_value]}
    effect: fails
    direction: always
    until: 2024.6.0
    summary: OpenVINO cannot parse a file that has an attribute of this type
    says: Model can't be parsed
    when: [{attr: values, present: true}]
    up: [{do: drop_attr, name: values}]
