"""Names, dtypes and missing values: what every layer must agree on about a column."""
