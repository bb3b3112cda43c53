"""Public conformance data, which is kept beside the checkout and not in it."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"


def shared_data(name):
    """The path of a file or folder of that data. Skips the calling test where it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the conformance data ../shared/data/{name} is not on this machine")
    return path
