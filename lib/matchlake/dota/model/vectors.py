"""A model's weights, and the vector arithmetic that both recipes share."""

import numpy as np

# By name, as they are stored. Every recipe has `embedding`, whose last row is zero: padding and unknown heroes.
Weights = dict[str, np.ndarray]


def centre_and_normalise(vectors: np.ndarray) -> np.ndarray:
    """Subtract the mean row, and scale each row to unit length."""
    centred = vectors - vectors.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)


def principal_components(vectors: np.ndarray, count: int) -> np.ndarray:
    """Of the rows, once they are centred and normalised."""
    left_vectors, singular_values, _ = np.linalg.svd(centre_and_normalise(vectors), full_matrices=False)
    return (left_vectors * singular_values)[:, :count]
