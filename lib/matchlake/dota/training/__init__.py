"""Training a draft model, and measuring it."""
