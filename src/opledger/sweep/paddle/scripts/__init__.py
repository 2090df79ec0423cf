"""Scripts for the interpreter of an installed Paddle. They need only Python 3.7 and NumPy."""
