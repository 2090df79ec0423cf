"""What Paddle's source tree declares: in C++ macros, and in the YAML that generates C++."""
