"""A team's own operators, declared in YAML; and the file reading that Paddle's sources share."""
