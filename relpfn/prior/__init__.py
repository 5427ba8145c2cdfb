"""Generators of synthetic tables and databases."""
