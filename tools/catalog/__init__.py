"""Builds the shipped catalogue. Each part is a module with `snapshots(kept)`."""
