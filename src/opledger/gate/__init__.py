"""The gate: judges the step from one state of a registry to another."""
