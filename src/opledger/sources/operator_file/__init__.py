"""The YAML file in which a team declares its own operators."""
