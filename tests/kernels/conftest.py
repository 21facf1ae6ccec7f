import pytest

from marl.kernels import threads


@pytest.fixture(autouse=True)
def larger_cases_are_shared_between_threads(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_WORK", 100_000)
    threads.allow(3)
    yield
    threads.allow(None)
