"""The installed onnx and onnxruntime: the opsets that they have, and running a model."""
