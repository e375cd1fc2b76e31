"""Profiles, findings, figures and pages: what people look at."""
