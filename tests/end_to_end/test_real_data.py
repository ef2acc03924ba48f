"""Real observations against their published answers and an independent direct sum."""

import importlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from driver import image_results


def load_cases():
    if "FEEDHORN_TEST_DATA" not in os.environ:
        return [pytest.param(None, marks=pytest.mark.skip(reason="FEEDHORN_TEST_DATA is not set"))]
    listing = Path(os.environ["FEEDHORN_TEST_DATA"]) / "imaging" / "expected.json"
    cases = json.loads(listing.read_text())["cases"]
    return [
        pytest.param(case, id=f"{i}-{case['file'].split('_')[0]}") for i, case in enumerate(cases)
    ]


pytestmark = pytest.mark.parametrize("case", load_cases())


@pytest.fixture
def variables(case, real_file):
    chosen = {
        "input": real_file(case["file"]),
        "size": case["size"],
        "scale": f"{case['scale_arcsec']}arcsec",
    }
    chosen |= {key: case[key] for key in ("field", "column") if key in case}
    return chosen if case["spw"] == "all" else chosen | {"spw": ",".join(map(str, case["spw"]))}


@pytest.fixture
def direct_image(test_data, monkeypatch):
    monkeypatch.syspath_prepend(test_data / "imaging")
    return importlib.import_module("direct_image")


def test_image_and_psf_are_within_epsilon(on_device, case, variables, direct_image):
    if "refuse" in case:
        on_device.refuses(
            "run", "image", saying=case["refuse"].removeprefix("the selection "), **variables
        )
        return
    windows = None if case["spw"] == "all" else case["spw"]
    samples = direct_image.read_samples(str(variables["input"]), case.get("field"), windows)
    for epsilon in (1e-2, 1e-6, 1e-10, 1e-4):
        report = on_device.run("image", weight="natural", epsilon=epsilon, **variables)
        for product in ("dirty", "psf"):
            path = on_device.folder / f"sky-{product}.fits"
            assert (
                direct_image.relative_error(samples, path, pixels=100, psf=product == "psf")
                < epsilon
            )
    assert image_results(report)["samples"] == case["samples"]
    assert image_results(report)["sum_of_weights"] == pytest.approx(
        case["sum_of_weights"], rel=1e-6
    )
    pixels = on_device.pixels()
    for x, y, value in [*case["probes_xy_value"], [*case["dirty_peak_xy"], case["dirty_peak"]]]:
        assert pixels[y, x] == pytest.approx(value, abs=1e-4 * np.abs(pixels).max())
    if shutil.which("fitsverify"):
        subprocess.run(["fitsverify", "-q", *on_device.folder.glob("*.fits")], check=True)


def test_weights_and_beam_match_wsclean(on_device, case, variables):
    if "wsclean" not in case:
        pytest.skip("WSClean gives no image for this case")
    for scheme, name in (("uniform", "uniform_no_rank_filter"), ("briggs", "briggs_0")):
        right = case["wsclean"][name]
        report = on_device.run("image", weight=scheme, **variables)
        x, y = right["peak_xy"]
        # WSClean's Briggs run also clips outlying cells, which moves some images a little.
        tolerance = 1e-4 if scheme == "uniform" else 0.05
        assert on_device.pixels()[y, x] == pytest.approx(right["peak"], rel=tolerance)
        found = image_results(report)["sum_of_weights"]
        assert found == pytest.approx(right["sum_of_imaging_weights"], rel=tolerance)
        header = on_device.header()
        beam = [3600 * header["BMAJ"], 3600 * header["BMIN"], header["BPA"]]
        assert beam == pytest.approx(right["main_lobe_fit"], rel=0.02)
