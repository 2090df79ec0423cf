"""The gate: reports the changes to a registry that would break saved models."""
