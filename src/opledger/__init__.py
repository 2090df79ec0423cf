"""opledger."""
