"""Scheduled runs: a pipeline file, and what it makes due."""
