"""Arrays in, arrays out. Only these modules import Numba, so import them with `lazy`.

Loading Numba takes longer than a whole job on a million rows. So the common kernels have a plain
form, which gives the same bits, and a process uses that until loading would pay.
"""

_patience = 2**27  # nanoseconds
_TEXT_SAVES = 20  # for each cell


def wants_kernel(nanoseconds: int) -> bool:
    """Whether to use a kernel that would save about this long. Once true, it stays true."""
    global _patience
    _patience -= nanoseconds
    return _patience < 0


def foresee_text(rows: int | None, columns: int) -> None:
    """A job with enough cells of text starts with kernels, rather than take them up halfway."""
    if (saved := _TEXT_SAVES * (rows or 0) * columns) > _patience:
        wants_kernel(saved)
