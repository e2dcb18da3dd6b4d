"""Recipes, learners and tuning."""
