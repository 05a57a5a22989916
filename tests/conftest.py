import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

from handset.commands.new import MINIMAL  # noqa: E402
from support.devices import TestDevice  # noqa: E402
from support.guest import booted  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps the tests away from the kept /data of the user's default device."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def device(tmp_path):
    """A copy of the default device, to edit."""
    return TestDevice(tmp_path / "device")


@pytest.fixture
def minimal(tmp_path):
    """A copy of the minimal device, to edit."""
    return TestDevice(tmp_path / "minimal", MINIMAL)


@pytest.fixture(scope="module")
def handset():
    """The default handset, booted once for a module's tests."""
    with booted() as guest:
        yield guest
