"""Tables, figures and verdicts: each a pivot of a profile's `scores.csv`."""
