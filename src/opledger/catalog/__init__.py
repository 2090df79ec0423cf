"""The history of the public frameworks, as an exported log. `make catalog` writes it."""
