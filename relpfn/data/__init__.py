"""Linked tables: reading, checking and inferring them."""
