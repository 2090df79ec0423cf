"""The .onnx file: its protobuf messages and its weights."""
