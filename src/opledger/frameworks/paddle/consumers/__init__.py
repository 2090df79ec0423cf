"""What only the tools that read Paddle's models need: OpenVINO, Paddle-Lite and paddle2onnx."""
