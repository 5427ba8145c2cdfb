"""The two backbones and their checkpoints."""
