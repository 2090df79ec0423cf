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
