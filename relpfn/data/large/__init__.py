"""Databases larger than memory: decided on a sample, and worked on a batch of entities at a time."""
