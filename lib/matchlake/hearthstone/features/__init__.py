"""From a snapshot to features, and from features to a model's inputs."""
