"""`channels_out`: where the bins lie, and spectra that no polynomial fits."""

from dataclasses import replace

import numpy as np
import pytest
from driver import image_results
from observation import LIGHT_SPEED, relative_error
from sky import REFERENCE, SCALE, SIZE, Source, flux_near, observe, predict

SMALL = {"input": "in.uvfits", "size": SIZE, "scale": SCALE}
BINS = 15
TARGET, CONTINUUM = Source(70, 20, 1), Source(30, 60, 0.5, -0.8)


def write_sky(folder, spectra):
    """`spectra` pairs each source with a function of frequency. Returns the sorted channels."""
    observation = observe([replace(TARGET, flux=0)], noise=0.02)
    values = observation.values.copy()
    for source, spectrum in spectra:
        stokes_i = predict(observation, [source]) * spectrum(observation.frequencies)
        values[..., :2] += stokes_i[..., None]
    (folder / "in.uvfits").unlink(missing_ok=True)
    replace(observation, values=values).write_uvfits(folder / "in.uvfits")
    return np.sort(observation.frequencies.ravel())


def cube(program, product, prefix="sky"):
    return np.array([program.pixels(f"{prefix}-{i:04}-{product}.fits") for i in range(BINS)])


def plane_noise(program):
    write_sky(program.folder, [])
    program("run", "image", channels_out=BINS, output="blank", **SMALL)
    return cube(program, "dirty", "blank").std(axis=(1, 2))


def line(frequencies):
    return np.abs(frequencies / 2**20 - 138) < 2.0


def faraday(frequencies):
    return 0.3 * np.cos(6 * (LIGHT_SPEED / frequencies) ** 2)


def ripple(frequencies):
    return 1 + 0.05 * np.sin(frequencies / 2**20)


@pytest.mark.parametrize("spectrum", [line, faraday, ripple])
@pytest.mark.parametrize(
    ("words", "variables"),
    [
        ([], {"niter": 10000}),
        ([], {"auto_mask": 5, "multiscale": True}),
        (["--use", "gridder=facet"], {"niter": 10000}),
    ],
)
def test_every_plane_reaches_its_noise(on_device, spectrum, words, variables):
    noise = plane_noise(on_device)
    channels = write_sky(on_device.folder, [(TARGET, spectrum), (CONTINUUM, np.ones_like)])
    report = on_device.run("image", *words, channels_out=BINS, **SMALL, **variables)
    assert report["warnings"] == []
    assert (cube(on_device, "residual").std(axis=(1, 2)) < 1.1 * noise).all()
    fluxes = [flux_near(model, TARGET, 3)[0] for model in cube(on_device, "model") + 1e-12]
    assert fluxes == pytest.approx(1.0 * spectrum(channels), abs=6 * noise.max())


def test_an_absolute_threshold_holds_in_every_bin(feedhorn):
    write_sky(feedhorn.folder, [(TARGET, lambda frequencies: 2 + 5 * line(frequencies))])
    feedhorn("run", "image", channels_out=BINS, threshold=0.5, **SMALL)
    assert np.abs(cube(feedhorn, "residual")).max() < 0.55


def test_an_extended_line_is_cleaned_with_scales(on_device):
    noise = plane_noise(on_device)
    blob = Source(40, 55, 5, major=12, minor=12)
    channels = write_sky(on_device.folder, [(blob, line)])
    on_device("run", "image", channels_out=BINS, multiscale=True, auto_mask=5, **SMALL)
    assert (cube(on_device, "residual").std(axis=(1, 2)) < 1.1 * noise).all()
    assert cube(on_device, "model").sum(axis=(1, 2)) == pytest.approx(5 * line(channels), abs=0.1)


def test_a_run_continues_from_the_models_of_a_line(feedhorn):
    write_sky(feedhorn.folder, [(TARGET, line)])
    feedhorn("run", "image", channels_out=BINS, niter=1000, output="first", **SMALL)
    models = ",".join(f"first-{i:04}-model.fits" for i in range(BINS))
    feedhorn("run", "image", channels_out=BINS, model=models, **SMALL)
    assert relative_error(cube(feedhorn, "residual"), cube(feedhorn, "residual", "first")) < 0.01


def test_continuum_keeps_its_smooth_spectrum(on_device):
    write_sky(on_device.folder, [(CONTINUUM, np.ones_like)])
    report = on_device.run("image", channels_out=BINS, auto_mask=5, **SMALL)
    history = image_results(report)["clean"]["history"]
    assert not any(cycle["bins_cleaned_alone"] for cycle in history)


def test_joining_by_the_mean_keeps_to_the_polynomial(feedhorn):
    channels = write_sky(feedhorn.folder, [(TARGET, line)])
    feedhorn("run", "image", channels_out=BINS, niter=300, join="mean", spectral_terms=2, **SMALL)
    fluxes = cube(feedhorn, "model")[:, 20, 70]
    assert fluxes == pytest.approx(np.polyval(np.polyfit(channels, fluxes, 1), channels), abs=1e-6)


@pytest.mark.parametrize("bins", [1, 2, 3])
def test_a_plane_has_the_frequency_of_its_flux(feedhorn, bins):
    source = Source(70, 20, 1, -1)
    observation = observe([source], noise=0.01)
    observation.weights[:, 0] *= 20
    observation.write_uvfits(feedhorn.folder / "in.uvfits")
    feedhorn("run", "image", channels_out=bins, niter=1000, weight="natural", **SMALL)
    for prefix in ["sky"] + [f"sky-{i:04}" for i in range(bins) if bins > 1]:
        right = REFERENCE / feedhorn.header(f"{prefix}-image.fits")["CRVAL3"]
        assert feedhorn.pixels(f"{prefix}-image.fits")[20, 70] == pytest.approx(right, rel=0.005)
    feedhorn("run", "image", model="sky-sources.txt", weight="natural", output="again", **SMALL)
    assert feedhorn.pixels("again-model.fits")[20, 70] == pytest.approx(
        REFERENCE / feedhorn.header()["CRVAL3"], rel=0.005
    )
