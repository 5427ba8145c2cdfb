"""Pretraining tasks made from generated databases by DFS."""
