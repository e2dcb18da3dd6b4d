"""Drafts from files and from OpenDota into the lake."""
