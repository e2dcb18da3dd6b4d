"""Models outside the lake's jobs: in a program of the user's, and in MLflow."""
