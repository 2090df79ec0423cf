"""PaddlePaddle: its two saved formats, and what its releases do with them."""
