"""An installed Paddle: the operators that it has, and running a model on it."""
