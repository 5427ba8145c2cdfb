"""The trainer, and the recipe of the shipped model."""
