"""Seeded generators of synthetic games, for the demo, tests and benchmarks."""
