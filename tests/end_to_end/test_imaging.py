"""Weights, geometry, chunks and the files that a run leaves."""

import base64
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from astropy.wcs import WCS
from driver import ROOT, image_results, results
from observation import PIXEL, SCALE, SIZE, Observation, relative_error

SMALL = {"size": SIZE, "scale": SCALE}


@pytest.fixture
def data(tmp_path):
    return Observation.random().write_uvfits(tmp_path / "data.uvfits")


@pytest.mark.parametrize("epsilon", [1e-5, 1e-9])
@pytest.mark.parametrize(("scheme", "robust"), [("uniform", None), ("briggs", 0), ("briggs", -0.7)])
def test_density_weights(on_device, data, scheme, robust, epsilon):
    on_device(
        "run", "image", input=data, weight=scheme, robust=robust or 0, epsilon=epsilon, **SMALL
    )
    samples = Observation.random().samples().density_weighted(robust)
    assert relative_error(on_device.pixels(), samples.image()) < epsilon
    assert relative_error(on_device.pixels("sky-psf.fits"), samples.image(psf=True)) < epsilon
    assert on_device.header()["BITPIX"] == (-64 if epsilon < 1e-6 else -32)


def test_taper_follows_the_default_weights(on_device, data):
    on_device("run", "image", input=data, taper="2deg", **SMALL)
    samples = Observation.random().samples().density_weighted(0)
    sigma = np.radians(2) / np.sqrt(8 * np.log(2))
    taper = np.exp(-2 * (np.pi * sigma) ** 2 * (samples.uvw[:, :2] ** 2).sum(axis=1))
    assert (
        relative_error(
            on_device.pixels(), replace(samples, weights=samples.weights * taper).image()
        )
        < 1e-4
    )


def test_samples_beyond_the_grid_are_counted_and_left_out(on_device, data):
    samples = Observation.random().samples()
    within = np.abs(samples.uvw[:, :2]).max(axis=1) < 0.5 / (4 * PIXEL)
    warning = f"{(~within).sum()} of {len(within)} samples are left out"
    assert warning in on_device("run", "image", input=data, size=SIZE, scale="1deg").stderr
    assert (
        warning
        in on_device("run", "image", input=data, size=SIZE, scale="1deg", weight="natural").stderr
    )
    assert relative_error(on_device.pixels(), samples.where(within).image(pixel=4 * PIXEL)) < 1e-4
    on_device.refuses(
        "run", "image", input=data, scale="10deg", size=8, uv_min=20, saying="beyond the uv grid"
    )


def test_verify_reports_the_true_error(on_device, data):
    report = on_device.run(
        "image", input=data, weight="natural", epsilon=1e-2, verify=10**6, **SMALL
    )
    verified = image_results(report)["verify"]
    assert verified["pixels"] == SIZE * SIZE
    true_error = relative_error(on_device.pixels(), Observation.random().samples().image())
    assert verified["relative_l2_error"] == pytest.approx(true_error, rel=0.02)
    classic = ["--use", "gridder.mode=classic", "--use", "gridder.planes=2"]
    assert (
        "above epsilon"
        in on_device("run", "image", *classic, input=data, verify=50, **SMALL).stderr
    )


def test_the_direct_gridder_swaps_in(on_device, data):
    report = on_device.run(
        "image", "--use", "gridder=direct", input=data, weight="natural", **SMALL
    )
    assert relative_error(on_device.pixels(), Observation.random().samples().image()) < 3e-7
    assert report["backends"]["gridder"]["plugin"] == "direct"
    assert "fft" not in report["backends"]


def test_a_small_budget_changes_chunks_but_not_the_image(on_device):
    variables = {"size": 128, "noise": 1, "channels": 8, "epsilon": 1e-5, "verify": 20}
    whole = on_device.run("simulate", output="whole", **variables)
    chunked = on_device.run("simulate", output="chunked", memory="16MB", **variables)
    assert image_results(whole)["chunks"] == 1
    assert image_results(chunked)["chunks"] > 3
    assert image_results(chunked)["verify"]["relative_l2_error"] < 1e-5
    peak = "device_bytes" if on_device.device == "cuda" else "host_buffer_bytes"
    assert whole["peak_memory"][peak] > 50e6
    assert chunked["peak_memory"][peak] < 16e6
    for product in ("dirty", "psf"):
        images = [on_device.pixels(f"{name}-{product}.fits") for name in ("chunked", "whole")]
        assert relative_error(*images) < 2e-5


def test_simulated_sources_appear_at_their_coordinates(on_device):
    (on_device.folder / "sky.csv").write_text(
        "ra_deg,dec_deg,flux_jy,spectral_index\n150.9,52.4,2,-20\n"
    )
    on_device(
        "run",
        "simulate",
        sky="sky.csv",
        stations=ROOT / "examples/stations.csv",
        size=401,
        scale="15arcsec",
        output="sky",
    )
    pixels = on_device.pixels()
    y, x = np.unravel_index(pixels.argmax(), pixels.shape)
    expected = WCS(on_device.header()).celestial.world_to_pixel_values(150.9, 52.4)
    assert np.abs(np.subtract((x, y), expected)).max() < 0.51
    flux = 2 * np.mean((1 + 0.2 / 150 * np.arange(4)) ** -20)
    assert 0.9 * flux < pixels.max() < 1.001 * flux


def test_simulated_noise_has_the_expected_rms(feedhorn):
    (feedhorn.folder / "sky.csv").write_text("ra_deg,dec_deg,flux_jy\n150,52,0\n")
    report = feedhorn.run(
        "simulate",
        sky="sky.csv",
        noise=3,
        weight="natural",
        duration="8h",
        integration="10min",
        scale="2arcsec",
        output="sky",
    )
    assert feedhorn.pixels().std() == pytest.approx(
        3 / np.sqrt(image_results(report)["samples"]), rel=0.1
    )


def test_size_and_scale_come_from_the_data(feedhorn, data):
    report = feedhorn.run("image", input=data)
    header = feedhorn.header()
    longest = np.hypot(*Observation.random().samples().uvw[:, :2].T).max()
    assert 0.2 < np.radians(header["CDELT2"]) * longest <= 0.25
    assert 2 < header["BMIN"] / header["CDELT2"] < 8
    assert header["NAXIS1"] == results(report, "make-image")["size"] >= 256
    assert report["warnings"] == []


def test_an_image_too_big_for_memory(on_device, data):
    on_device.refuses(
        "run", "image", input=data, size=400000, scale="1arcsec", saying="too big for memory"
    )
    on_device.refuses(
        "check", "image", input=data, size=4096, memory="100MB", saying="too big for memory"
    )


def test_fits_header(feedhorn, data):
    feedhorn("run", "image", input=data, output="größe's", **SMALL)
    header = feedhorn.header("größe's-dirty.fits")
    expected = {
        "CTYPE1": "RA---SIN", "CTYPE2": "DEC--SIN", "CTYPE3": "FREQ", "CTYPE4": "STOKES",
        "CRPIX1": 17, "CRPIX2": 17, "CRVAL1": 200, "CRVAL2": -30, "CDELT1": -0.25, "CDELT2": 0.25,
        "BUNIT": "JY/BEAM", "EQUINOX": 2000, "SPECSYS": "TOPOCENT",
        "DATE-OBS": "2023-02-25T00:00:00", "OBJECT": "<b>Tom & 'Jerry'</b>",
    }  # fmt: skip
    assert {key: header[key] for key in expected} == pytest.approx(expected, rel=1e-14)
    assert "feedhorn run image" in header["HISTORY"][0]
    if not shutil.which("fitsverify"):
        pytest.skip("fitsverify is not installed")
    subprocess.run(["fitsverify", "-q", *feedhorn.folder.glob("*.fits")], check=True)


def test_the_page_is_whole_and_keeps_text_as_text(feedhorn, data):
    feedhorn("run", "image", input=data, output="<i>", **SMALL)
    page = (feedhorn.folder / "<i>.html").read_text()
    assert "<b>" not in page and "<i>" not in page and "&#60;b&#62;Tom &#38;" in page
    for words in ("Dirty image", "Point spread function", "uv coverage", "wstack", "transform"):
        assert words in page
    links = re.findall(r'(?:href|src)="([^"]*)"', page)
    assert len(links) == 6
    assert all(
        base64.b64decode(link.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"
        for link in links
    )


def test_the_benchmark_checks_its_answer(on_device):
    command = [
        f"{on_device.command()[0]}-bench",
        "image-dense",
        "--shrink",
        "16",
        "--device",
        on_device.device,
    ]
    printed = json.loads(subprocess.check_output(command))
    assert 0 < printed["grid"]["error"] < 1e-4 and 0 < printed["degrid"]["error"] < 1e-4
    assert printed["backends"]["device"]["plugin"] == on_device.device
