import numpy as np
import pytest


@pytest.fixture
def photo():
    """Noise, 37 high and 53 wide, in RGB."""
    return np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
