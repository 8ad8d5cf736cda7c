import pytest
from folders import refit, write


@pytest.fixture
def folder(tmp_path):
    """It has a base and an empty log."""
    refit(tmp_path / "model")
    write(tmp_path / "model")
    return tmp_path / "model"
