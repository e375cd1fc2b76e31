"""Arrays in, arrays out. The only package that imports Numba, so import it on first use."""
