"""Honest figures: splits, leakage and metrics."""
