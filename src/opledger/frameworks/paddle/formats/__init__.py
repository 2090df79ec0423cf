"""The two formats in which Paddle saves a program: ProgramDesc and PIR."""
