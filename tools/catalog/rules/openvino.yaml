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
