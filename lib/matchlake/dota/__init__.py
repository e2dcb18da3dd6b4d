"""Dota 2: from drafts to hero embeddings and draft advice."""
