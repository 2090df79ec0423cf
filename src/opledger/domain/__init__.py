"""Values, changes, events and refs. No I/O."""
