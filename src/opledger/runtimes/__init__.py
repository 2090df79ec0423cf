"""Installed programs, which are run in interpreters of their own."""
