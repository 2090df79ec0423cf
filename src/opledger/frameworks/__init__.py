"""Importers, file formats and rewrites, one folder a framework. models.py spans them."""
