"""A model applied to the lake's rows."""
