"""Importers, file formats and rewrites: one package for each framework."""
