"""Multiple imputation by chained equations: running the chains over all rows."""
