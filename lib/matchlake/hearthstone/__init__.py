"""Hearthstone: from snapshots to win probabilities."""
