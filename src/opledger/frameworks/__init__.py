"""Saved files, one folder a framework: how to read, edit and write them."""
