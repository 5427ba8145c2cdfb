"""What the `relpfn` command does once its arguments are read."""
