"""Runs models through the installed converters that read Paddle's models."""
