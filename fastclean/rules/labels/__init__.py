"""Spellings of labels: folding them, looking them up, and finding near matches."""
