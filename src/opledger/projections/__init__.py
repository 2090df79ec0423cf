"""Tables derived from the log. Any of them can be dropped and rebuilt."""
