"""Generates small Paddle models, and runs them on every release with oneDNN off and on."""
