"""The model registry, and what the models of every game share."""
