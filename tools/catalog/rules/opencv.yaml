# What one-node runs cannot show.
registry: opencv
rules:
  - name: external-data
    ops: {ai.onnx: Add}
    also:
      ai.onnx: [
        BatchNormalization, Cast, Concat, Conv, ConvInteger, ConvTranspose, DequantizeLinear, Div,
        Einsum, Equal, Expand, GRU, Gather, GatherElements, GatherND, Gemm, Greater, Identity,
        InstanceNormalization, LSTM, LayerNormalization, Less, MatMul, MatMulInteger, Max, Min, Mul,
        PRelu, Pow, QLinearConv, QLinearMatMul, QuantizeLinear, RNN, Reshape, ScatterElements,
        ScatterND, Slice, Split, Squeeze, Sub, Sum, Tile, Transpose, Unsqueeze, Where
      ]
    effect: fails
    direction: always
    until: "5.1.0"
    summary: OpenCV 4 cannot read weights from an external file
    when: [{test: reads_external_data}]
    up: [{do: rewrite, name: embed_external_data}]

  - name: int8-between-dequantise-and-quantise
    ops: {ai.onnx: Conv}
    also: {ai.onnx: [Gemm, MatMul]}
    effect: unknown
    direction: always
    summary: >-
      OpenCV does not compute this int8 product as newer onnxruntime releases do,
      and a quantised network magnifies the difference
    when: [{test: is_quantised_product}]

  - name: gate-of-another-tensor
    ops: {ai.onnx: Mul}
    effect: differs
    direction: always
    summary: OpenCV takes this product for an activation of the gate's input, and drops the other operand
    when: [{test: gates_another_tensor}]
    up: [{do: rewrite, name: separate_gate}]

  - name: row-meets-column
    ops: {ai.onnx: Add}
    also: {ai.onnx: [Div, Equal, Greater, Less, Max, Min, Mul, Pow, Sub]}
    effect: unknown
    direction: always
    until: "5.1.0"
    summary: OpenCV 4 may hold one of these vectors as a row and one as a column, and make a matrix
    when: [{test: joins_vectors_of_two_origins}]

  - name: indices-by-folded-arithmetic
    ops: {ai.onnx: Gather}
    effect: unknown
    direction: always
    until: "5.1.0"
    summary: OpenCV 4 folds these indices into a constant, and may then not find it
    when: [{test: gathers_by_folded_arithmetic}]
