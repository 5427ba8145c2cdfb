"""What the paper's notebooks share: a profile, a cache, training and scoring one family, and the suites of tasks."""
