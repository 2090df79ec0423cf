"""Export small models from real Paddle releases, and run them on the others."""
