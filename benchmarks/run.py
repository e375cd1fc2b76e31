"""The pytest plugin that picks the cases, and reports on them."""

import json

import pytest

from benchmarks import results
from benchmarks.cases import all_cases
from benchmarks.cases_files import own_file_case


class Run:
    def __init__(self, options):
        self.options = options
        self.cases = [own_file_case(options.file)] if options.file else [
            case for case in all_cases()
            if case.suite in options.suite and any(text in case.name for text in options.only)
            and case.most_columns >= (options.columns or 0)
        ]  # fmt: skip
        self.answers = {}
        """fastclean's first, for the case in hand."""
        self._data = None, None
        self._results = {}

    def data_for(self, case):
        key = case.data, max(int(self.options.rows * case.scale), 1000)
        if self._data[0] != key:
            self._data, self.answers = None, {}  # free the last case's memory and files first
            width = {"columns": self.options.columns} if self.options.columns else {}
            self._data = key, case.data(key[1], self.options.seed, **width)
        return self._data[1]

    def record(self, case, tool, data, seconds, peak):
        if case.name not in self._results:
            self._results[case.name] = {
                "feature": case.feature,
                "rows": data.height, "bytes": data.estimated_size(), "tools": {},
                "targets": [case.target, case.pandas_target, case.memory_target],
            }  # fmt: skip
        self._results[case.name]["tools"][tool] = {"seconds": seconds, "peak_bytes": peak}

    @pytest.fixture
    def run(self):
        return self

    def pytest_generate_tests(self, metafunc):
        pairs = [
            (c, tool) for c in self.cases for tool in c.tools if tool not in self.options.without
        ]
        metafunc.parametrize(
            ["case", "tool"], pairs, ids=[f"{c.name}: {tool}" for c, tool in pairs]
        )

    def pytest_unconfigure(self):
        if not self._results:
            return
        earlier = json.loads(self.options.compare.read_text()) if self.options.compare else None
        results.show(self._results, earlier)
        results.draw(self._results, self.options.chart)
        print(f"Chart: {self.options.chart}")
        if self.options.save:
            self.options.save.write_text(json.dumps(self._results, indent=1))
