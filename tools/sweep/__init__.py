"""Saves one-operator models and runs them on installed Paddle releases."""
