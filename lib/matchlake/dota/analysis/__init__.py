"""Answers for people: draft advice, scouting and shift."""
