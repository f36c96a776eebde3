import os

import pytest

from nanobrain.viz.picture import NoGraphviz

os.environ["MPLBACKEND"] = "Agg"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A bare Linux lacks the system libraries that Graphviz needs. There, and never in CI, drawing is skipped."""
    try:
        return (yield)
    except NoGraphviz as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
