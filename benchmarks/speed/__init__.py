"""Speed beside the peers, and at scale: `make speed`."""
