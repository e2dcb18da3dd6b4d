"""Chances and suggestions for plain records, with no Spark."""
