"""Reading tables in parts, and writing them safely."""
