"""Operator history from source trees, git revisions and operator files."""
