"""The steps: what users choose, and how each learns its rule."""
