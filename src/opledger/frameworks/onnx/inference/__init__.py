"""The types, sizes and constants that can be established without running a model."""
