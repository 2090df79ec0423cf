"""Drop-in stand-ins for the APIs of the frameworks."""
