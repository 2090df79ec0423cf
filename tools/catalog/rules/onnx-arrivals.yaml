# Operators that older opsets lack, and that can be written with those that they have.
# Two functions are left out: that of Bernoulli draws the opposite value, and that of
# AffineGrid gives Range vectors where it takes scalars.
# Model-labelled, from the differences between the schemas of onnx 1.24.
registry: onnx
rules:
  - name: Attention-23
    ops: {ai.onnx: Attention}
    since: 23
    effect: fails
    summary: it arrives in opset 23
    direction: down
    down: [{do: rewrite, name: attention_by_its_parts}]

  - name: BlackmanWindow-17
    ops: {ai.onnx: BlackmanWindow}
    since: 17
    effect: fails
    summary: it arrives in opset 17
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: CastLike-15
    ops: {ai.onnx: CastLike}
    since: 15
    effect: fails
    summary: it arrives in opset 15
    direction: down
    down: [{do: rewrite, name: cast_like_as_cast}]

  - name: CausalConvWithState-27
    ops: {ai.onnx: CausalConvWithState}
    since: 27
    effect: fails
    summary: it arrives in opset 27
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Celu-12
    ops: {ai.onnx: Celu}
    since: 12
    effect: fails
    summary: it arrives in opset 12
    direction: down
    down: [{do: rewrite, name: celu_by_exp}]

  - name: CenterCropPad-18
    ops: {ai.onnx: CenterCropPad}
    since: 18
    effect: fails
    summary: it arrives in opset 18
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: DequantizeLinear-10
    ops: {ai.onnx: DequantizeLinear}
    since: 10
    effect: fails
    summary: it arrives in opset 10
    direction: down
    down: [{do: rewrite, name: dequantise_by_scaling}]

  - name: Einsum-12
    ops: {ai.onnx: Einsum}
    since: 12
    effect: fails
    summary: it arrives in opset 12
    direction: down
    down: [{do: rewrite, name: einsum_by_products}]

  - name: Expm1-29
    ops: {ai.onnx: Expm1}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down:
      - {do: rewrite, name: compute_as, args: {type: float}, when: [{input: 0, of: dtype, one_of: [float16, bfloat16]}]}
      - {do: rewrite, name: expm1_by_exp}

  - name: GeGLU-29
    ops: {ai.onnx: GeGLU}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Gelu-20
    ops: {ai.onnx: Gelu}
    since: 20
    effect: fails
    summary: it arrives in opset 20
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: GreaterOrEqual-12
    ops: {ai.onnx: GreaterOrEqual}
    since: 12
    effect: fails
    summary: it arrives in opset 12
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: GridSample-16
    ops: {ai.onnx: GridSample}
    since: 16
    effect: fails
    summary: it arrives in opset 16
    direction: down
    down: [{do: rewrite, name: grid_sample_by_gathering}]

  - name: GroupNormalization-18
    ops: {ai.onnx: GroupNormalization}
    since: 18
    effect: fails
    summary: it arrives in opset 18
    direction: down
    down: [{do: rewrite, name: group_norm_by_reductions}]

  - name: GroupedMatMul-29
    ops: {ai.onnx: GroupedMatMul}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: HammingWindow-17
    ops: {ai.onnx: HammingWindow}
    since: 17
    effect: fails
    summary: it arrives in opset 17
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: HannWindow-17
    ops: {ai.onnx: HannWindow}
    since: 17
    effect: fails
    summary: it arrives in opset 17
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: HardSwish-14
    ops: {ai.onnx: HardSwish}
    since: 14
    effect: fails
    summary: it arrives in opset 14
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: LayerNormalization-17
    ops: {ai.onnx: LayerNormalization}
    since: 17
    effect: fails
    summary: it arrives in opset 17
    direction: down
    down: [{do: rewrite, name: layer_norm_by_reductions}]

  - name: LessOrEqual-12
    ops: {ai.onnx: LessOrEqual}
    since: 12
    effect: fails
    summary: it arrives in opset 12
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: LinearAttention-27
    ops: {ai.onnx: LinearAttention}
    since: 27
    effect: fails
    summary: it arrives in opset 27
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Log1p-29
    ops: {ai.onnx: Log1p}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down:
      - {do: rewrite, name: compute_as, args: {type: float}, when: [{input: 0, of: dtype, one_of: [float16, bfloat16]}]}
      - {do: rewrite, name: log1p_by_log}

  - name: LogCumSumExp-29
    ops: {ai.onnx: LogCumSumExp}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: MeanVarianceNormalization-9
    ops: {ai.onnx: MeanVarianceNormalization}
    since: 9
    effect: fails
    summary: it arrives in opset 9
    direction: down
    down: [{do: rewrite, name: mean_variance_by_reductions}]

  - name: Mish-18
    ops: {ai.onnx: Mish}
    since: 18
    effect: fails
    summary: it arrives in opset 18
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: NegativeLogLikelihoodLoss-12
    ops: {ai.onnx: NegativeLogLikelihoodLoss}
    since: 12
    effect: fails
    summary: it arrives in opset 12
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Pack-29
    ops: {ai.onnx: Pack}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: RMSNormalization-23
    ops: {ai.onnx: RMSNormalization}
    since: 23
    effect: fails
    summary: it arrives in opset 23
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Resize-10
    ops: {ai.onnx: Resize}
    since: 10
    effect: fails
    summary: it arrives in opset 10
    direction: down
    down: [{do: rewrite, name: resize_as_upsample}]

  - name: RotaryEmbedding-23
    ops: {ai.onnx: RotaryEmbedding}
    since: 23
    effect: fails
    summary: it arrives in opset 23
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: STFT-17
    ops: {ai.onnx: STFT}
    since: 17
    effect: fails
    summary: it arrives in opset 17
    direction: down
    down: [{do: rewrite, name: stft_by_convolution}]

  - name: Shrink-9
    ops: {ai.onnx: Shrink}
    since: 9
    effect: fails
    summary: it arrives in opset 9
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: SoftmaxCrossEntropyLoss-12
    ops: {ai.onnx: SoftmaxCrossEntropyLoss}
    since: 12
    effect: fails
    summary: it arrives in opset 12
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: SwiGLU-28
    ops: {ai.onnx: SwiGLU}
    since: 28
    effect: fails
    summary: it arrives in opset 28
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Swish-24
    ops: {ai.onnx: Swish}
    since: 24
    effect: fails
    summary: it arrives in opset 24
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: ThresholdedRelu-10
    ops: {ai.onnx: ThresholdedRelu}
    since: 10
    effect: fails
    summary: it arrives in opset 10
    direction: down
    down: [{do: rewrite, name: inline}]

  - name: Trilu-14
    ops: {ai.onnx: Trilu}
    since: 14
    effect: fails
    summary: it arrives in opset 14
    direction: down
    down: [{do: rewrite, name: triangle_by_mask}]

  - name: Unpack-29
    ops: {ai.onnx: Unpack}
    since: 29
    effect: fails
    summary: it arrives in opset 29
    direction: down
    down: [{do: rewrite, name: inline}]
