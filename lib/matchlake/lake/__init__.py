"""The Delta tables, and the lock, runs and migrations around them."""
