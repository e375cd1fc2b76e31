"""Learned constants, and the edits that they make to a table."""
