"""From a PIR program to the ProgramDesc of the release that saved it. Start at program.py."""
