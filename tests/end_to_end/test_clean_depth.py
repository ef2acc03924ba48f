"""When CLEAN runs, how deep it goes, and what it says when it stops short."""

import numpy as np
import pytest
from driver import image_results
from sky import SCALE, SIZE, Source, flux_near, observe

SMALL = {"input": "in.uvfits", "size": SIZE, "scale": SCALE}
POINTS = [Source(70, 20, 2), Source(24, 71, 1)]


def course(report):
    return image_results(report)["clean"]


def sigmas(report):
    last = course(report)["history"][-1]
    return last["peak"] / last["noise"]


@pytest.fixture
def points(tmp_path):
    observe(POINTS, noise=0.1).write_uvfits(tmp_path / "in.uvfits")


@pytest.mark.parametrize(
    "asked", [{"threshold": "5mJy"}, {"auto_threshold": 4}, {"auto_mask": 5}, {"multiscale": True}]
)
def test_a_setting_of_clean_turns_it_on(feedhorn, points, asked):
    report = feedhorn.run("image", **SMALL, **asked)
    assert report["warnings"] == []
    assert flux_near(feedhorn.pixels("sky-model.fits"), POINTS[0])[0] == pytest.approx(2, rel=0.01)
    report = feedhorn.run("image", niter=0, output="dirty", **SMALL, **asked)
    assert next(iter(asked)) in report["warnings"][0]
    assert not (feedhorn.folder / "dirty-model.fits").exists()


def test_a_source_just_above_the_level_of_auto_mask_is_cleaned(feedhorn):
    source = Source(70, 20, 0.012)
    observe([source], noise=0.1).write_uvfits(feedhorn.folder / "in.uvfits")
    level = sigmas(feedhorn.run("image", threshold=1, **SMALL)) / 1.1
    feedhorn.run("image", auto_mask=level, **SMALL)
    assert flux_near(feedhorn.pixels("sky-model.fits"), source)[0] > 0.75 * source.flux


def test_running_out_of_iterations_is_told(feedhorn, points):
    assert "niter was reached" in feedhorn("run", "image", niter=5, **SMALL).stderr


@pytest.mark.parametrize("prediction", ["direct", "degrid"])
def test_the_accuracy_follows_a_deep_clean(on_device, prediction):
    faint = Source(30, 60, 2e-5)
    observe([Source(88, 9, 20), faint], noise=1e-4).write_uvfits(on_device.folder / "in.uvfits")
    run = {"niter": 50000, "weight": "natural", "prediction": prediction, **SMALL}
    report = on_device.run("image", **run)
    assert report["warnings"] == []
    assert course(report)["stopped"] == "the threshold was reached"
    assert sigmas(report) < 4
    assert on_device.pixels("sky-residual.fits").std() < 1e-6
    assert on_device.pixels("sky-image.fits")[60, 30] == pytest.approx(faint.flux, rel=0.15)

    report = on_device.run("image", epsilon=1e-4, **run)
    assert course(report)["epsilon"] == 1e-4
    assert "epsilon=0.0001 allows no deeper" in report["warnings"][0]


def test_cycles_end_when_they_gain_nothing(on_device):
    rng = np.random.default_rng(3)
    fluxes = 4e-3 / rng.uniform(2e-3, 1, 40)
    sources = [Source(*rng.uniform(8, 88, 2), flux) for flux in fluxes]
    observe(sources, noise=0.1, rows=2000).write_uvfits(on_device.folder / "in.uvfits")
    report = on_device.run("image", auto_mask=4, channels_out=3, **SMALL)
    noises = np.array([cycle["noise"] for cycle in course(report)["history"]])
    assert (noises[1:] / noises[:-1] > 0.999).sum() <= 1
    assert report["warnings"] == []


@pytest.mark.parametrize("multiscale", [False, True])
@pytest.mark.parametrize("auto_mask", [4, 5])
def test_auto_mask_goes_as_deep_as_the_default(on_device, real_file, auto_mask, multiscale):
    run = {"input": real_file("vlba_m87_8ghz.uvfits"), "size": 512, "scale": "0.2mas"}
    on_device.run("image", niter=10**6, multiscale=multiscale, output="plain", **run)
    report = on_device.run("image", auto_mask=auto_mask, multiscale=multiscale, **run)
    found, plain = (on_device.pixels(f"{name}-residual.fits").std() for name in ("sky", "plain"))
    assert found < 1.1 * plain
    assert report["warnings"] == []
