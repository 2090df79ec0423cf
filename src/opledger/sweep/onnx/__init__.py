"""The sweep of ONNX runtimes: small models for every operator, and for what optimisers fuse."""
