"""Images that are far fainter than their data, or smaller than their beam."""

from dataclasses import replace

import numpy as np
import pytest
from driver import image_results
from observation import PIXEL, SCALE, SIZE, Observation, relative_error
from sky import Source, observe, predict

SMALL = {"input": "in.uvfits", "size": SIZE, "scale": SCALE, "weight": "natural"}


def dense_array(rows):
    """Filled, Gaussian coverage, whose sidelobes are low."""
    base = Observation.random(rows=rows)
    uvw = np.random.default_rng(2).normal(0, [25, 25, 0.2], (rows, 3))
    return replace(base, uvw=uvw, values=np.nan_to_num(base.values))


@pytest.mark.parametrize(("epsilon", "memory"), [(None, "1GB"), (1e-5, "1GB"), (None, "6MB")])
def test_epsilon_holds_beside_a_bright_source_outside(on_device, epsilon, memory):
    observation = dense_array(9000)
    observation.write_uvfits(on_device.folder / "in.uvfits")
    run = SMALL | {"memory": memory} | ({"epsilon": epsilon} if epsilon else {})
    report = on_device.run("image", **run)
    assert image_results(report)["epsilon"] == (epsilon or 1e-4), "noise needs no second try"
    assert (image_results(report)["chunks"] > 1) == (memory == "6MB")

    # Here the grid aliases it onto the edge of the image.
    cells = report["backends"]["gridder"]["results"]["scheme"]["grid"][0]
    pixels = np.array([cells - SIZE / 2 + 1, SIZE / 2 - 2]) * PIXEL / np.radians(3 / 60)
    outside = Source(48 - pixels[0], 48 + pixels[1], 1000)
    values = observation.values + predict(observation, [outside])[..., None] * [1, 1, 0, 0]
    observation = replace(observation, values=values.astype(np.complex64))
    observation.write_uvfits(on_device.folder / "bright.uvfits")
    on_device("run", "image", **run | {"input": "bright.uvfits"})
    samples = observation.samples()
    parts = np.array_split(np.arange(len(samples.weights)), 20)
    right = sum(samples.where(part).image() * samples.weights[part].sum() for part in parts)
    assert relative_error(on_device.pixels(), right / samples.weights.sum()) < (epsilon or 1e-4) / 2


def test_a_source_inside_needs_no_second_try(feedhorn):
    observe([Source(90, 5, 10)], noise=0.01).write_uvfits(feedhorn.folder / "in.uvfits")
    report = feedhorn.run("image", input="in.uvfits", size=96, scale="3arcmin")
    assert image_results(report)["epsilon"] == 1e-4


@pytest.mark.parametrize("rows", [900, 9000])
def test_the_beam_is_right_when_it_overfills_the_image(on_device, rows):
    observation = dense_array(rows)
    observation.uvw[:] = observation.uvw @ [[0.8, 0.6, 0], [-0.3, 0.4, 0], [0, 0, 1]]
    observation.uvw[::4] *= 30  # remote stations put a spike on the core's lobe
    observation.write_uvfits(on_device.folder / "in.uvfits")
    beams = []
    for scale in ("60arcsec", "1arcsec"):
        report = on_device.run("image", **SMALL | {"size": 256, "scale": scale})
        assert report["warnings"] == []
        beams.append([on_device.header()[key] for key in ("BMAJ", "BMIN", "BPA")])
    assert beams[1] == pytest.approx(beams[0], rel=0.03)
