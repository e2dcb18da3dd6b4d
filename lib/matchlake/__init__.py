"""Spark and Delta pipelines that learn from game data that keeps changing."""
