"""Multiple imputation by chained equations: what a fit holds, and how it fills a row."""
