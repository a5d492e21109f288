import pytest
from sample_fits import sweep
from watching_fits import installed


@pytest.fixture(scope="module")
def lab():
    with installed() as opened:
        yield opened


@pytest.fixture(scope="module")
def swept(lab):
    return lab.stored(sweep)
