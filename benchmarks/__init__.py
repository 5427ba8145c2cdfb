"""Speed and accuracy beside the peers. Run from a checkout; not installed."""
