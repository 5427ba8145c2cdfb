"""Deep Feature Synthesis as of each row's own cutoff."""
