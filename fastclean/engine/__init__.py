"""Passes over chunks, within a memory budget. Knows nothing of cleaning."""
