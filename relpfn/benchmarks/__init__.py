"""Real tasks to score on: the official ones, a folder of them, or those that ship in packages."""
