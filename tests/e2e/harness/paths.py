from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def shared_data(name):
    """The path of a public data set that is kept beside the repository. Skips the test when it is absent."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return path
