"""A trained draft model, served without Spark or Keras."""
