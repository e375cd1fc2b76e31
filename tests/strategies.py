"""Random columns, and random ways to run on them."""

import contextlib
import dataclasses
import math
from unittest import mock

import polars as pl
from hypothesis import strategies as st

from fastclean.engine import passes
from fastclean.engine.budget import Budget
from fastclean.stats import selection

_TIED = st.integers(-3, 3)
_ODD = st.sampled_from([None, math.nan, math.inf, -math.inf, -0.0])
_ROUNDED = st.integers(-300, 300).map(lambda cents: cents / 100)
_CELLS = {
    pl.Float64: [st.floats(-1e9, 1e9, allow_subnormal=False).map(lambda x: round(x, 9)), _ROUNDED],
    pl.Float32: [st.integers(-(10**6), 10**6).map(lambda x: x / 7), _ROUNDED],
    pl.Int64: [st.integers(-(10**12), 10**12), _TIED],
    pl.Int8: [st.integers(-128, 127), _TIED],
    pl.UInt16: [st.integers(0, 65535), st.integers(0, 2)],
}


@st.composite
def columns(draw, size=None, dtypes=tuple(_CELLS), name="x"):
    """Numbers with nulls, NaN, infinities and ties."""
    dtype = draw(st.sampled_from(dtypes))
    size = draw(st.integers(0, 80)) if size is None else size
    plain = draw(st.sampled_from(_CELLS[dtype]))
    commonest = st.just(draw(plain))
    odd = _ODD if dtype.is_float() else st.none()
    mix = draw(
        st.sampled_from([[plain], [plain] * 5 + [odd], [commonest] * 7 + [plain] * 2 + [odd]])
    )
    cells = st.sampled_from(mix).flatmap(lambda kind: kind)
    return pl.Series(name, draw(st.lists(cells, min_size=size, max_size=size)), dtype)


@st.composite
def frames(draw, names="xy", dtypes=tuple(_CELLS), max_rows=60):
    size = draw(st.integers(0, max_rows))
    return pl.DataFrame([draw(columns(size, dtypes, name)) for name in names])


def kernels_wanted(wanted):
    """Use the kernels wherever there are some, or else their plain forms."""
    return mock.patch("fastclean.kernels._patience", -1 if wanted else 2**60)


@dataclasses.dataclass
class Squeeze:
    """Tiny chunks, samples and budgets, so that the merge, retry and spill code runs."""

    chunk_rows: int = 7
    sample_rows: int = 8
    standard_errors: float = 0.2
    kept: int = 0
    states: int = 1
    kernels: bool = True

    @contextlib.contextmanager
    def __call__(self):
        real = Budget.of

        def tiny(limit, chunk_rows=None):
            budget = real(limit, chunk_rows or self.chunk_rows)
            return dataclasses.replace(budget, kept=self.kept, states=self.states)

        with (
            mock.patch.object(Budget, "of", tiny),
            mock.patch.object(passes, "SAMPLE_ROWS", self.sample_rows),
            mock.patch.object(selection, "STANDARD_ERRORS", self.standard_errors),
            mock.patch.object(selection, "_LEAST_KEPT", 16),
            kernels_wanted(self.kernels),
        ):
            yield


squeezes = st.builds(
    Squeeze,
    chunk_rows=st.sampled_from([3, 7, 16, 1000]),
    sample_rows=st.sampled_from([1, 24, 1000]),
    standard_errors=st.sampled_from([0.05, 0.5]),
    kept=st.sampled_from([0, 300, 10**8]),
    states=st.sampled_from([1, 10**8]),
    kernels=st.booleans(),
)


def as_plan(frame):
    """A LazyFrame that must be run. A bare `frame.lazy()` is read as its frame."""
    return frame.lazy().select(pl.all())
