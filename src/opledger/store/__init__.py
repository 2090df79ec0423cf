"""Appending and reading event bytes, and the Merkle tree over them."""
