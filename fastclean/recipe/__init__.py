"""Recipes: planning, fitting, applying and saving them."""
