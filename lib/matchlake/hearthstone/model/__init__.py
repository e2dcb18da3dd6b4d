"""A trained win model, served without Spark or Keras."""
