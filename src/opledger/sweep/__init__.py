"""Makes cases, runs them on a runtime, and records how they came out."""
