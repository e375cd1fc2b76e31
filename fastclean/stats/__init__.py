"""Statistics, each written as the questions that it asks of the engine."""
