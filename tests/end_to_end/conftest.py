import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from driver import PROGRAM, Feedhorn


@pytest.fixture
def feedhorn(tmp_path):
    return Feedhorn(tmp_path)


@pytest.fixture(scope="session")
def plugin_listing():
    return subprocess.check_output([PROGRAM, "plugins"], text=True)


@pytest.fixture(scope="session")
def has_gpu(plugin_listing):
    return "device    cuda" in plugin_listing and "unavailable" not in subprocess.check_output(
        [PROGRAM, "plugins", "cuda"], text=True
    )


@pytest.fixture(params=["cpu", "cuda"])
def on_device(request, tmp_path, has_gpu):
    """The program, bound to each device in turn."""
    if request.param == "cuda" and not has_gpu and "FEEDHORN_REQUIRE_GPU" not in os.environ:
        pytest.skip("no GPU")
    return Feedhorn(tmp_path, request.param)


@pytest.fixture(scope="session")
def casacore(plugin_listing):
    if "measurement-set" not in plugin_listing:
        pytest.skip("built without casacore")
    return pytest.importorskip("casacore.tables")


@pytest.fixture(scope="session")
def test_data():
    if "FEEDHORN_TEST_DATA" not in os.environ:
        pytest.skip("FEEDHORN_TEST_DATA is not set")
    return Path(os.environ["FEEDHORN_TEST_DATA"]).resolve()


@pytest.fixture
def real_file(request, test_data, tmp_path):
    """Gives the path of an observation, unpacking it if need be."""

    def find(name):
        if not name.endswith(".tar.gz"):
            return test_data / "imaging" / name
        request.getfixturevalue("casacore")
        with tarfile.open(test_data / "imaging" / name) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(tmp_path / "unpacked")
        return next((tmp_path / "unpacked").glob("[!.]*.ms"))

    return find
