# What one-node runs cannot show.
registry: onnxruntime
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
    until: "1.3.0"
    summary: its optimiser cannot read weights from an external file
    when: [{test: reads_external_data}]
    up: [{do: rewrite, name: embed_external_data}]

  - name: int8-between-dequantise-and-quantise
    ops: {ai.onnx: Conv}
    also: {ai.onnx: [Gemm, MatMul]}
    effect: unknown
    direction: always
    until: "1.15.0"
    summary: >-
      this release does not compute this int8 product as newer onnxruntime releases do,
      and a quantised network magnifies the difference
    when: [{test: is_quantised_product}]

  - name: unallocated-statistics
    ops: {ai.onnx: ReduceMean}
    effect: fails
    direction: always
    until: "1.3.0"
    summary: >-
      it fuses this layer normalisation with the sum before it,
      and a later reduction can then be given memory that was never allocated
    when: [{test: starts_skip_norm_before_reduction}]
    up: [{do: rewrite, name: mean_by_sum}]

  - name: rank-of-a-scattered-expansion
    ops: {ai.onnx: Slice}
    effect: unknown
    direction: always
    until: "1.3.0"
    summary: it may infer the wrong rank for this input, and then refuses the axes
    when: [{test: slices_scattered_expansion}]
