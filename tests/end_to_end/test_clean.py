import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from driver import image_results
from observation import relative_error
from sky import REFERENCE, SCALE, SIZE, Source, flux_near, observe, write_list

POINTS = [Source(70, 20, 2), Source(24.4, 71.7, 1), Source(47.5, 48.2, 0.3)]
GRIDDERS = ["wstack", "facet"]


def clean(program, *words, **variables):
    defaults = {"input": "in.uvfits", "size": SIZE, "scale": SCALE, "niter": 3000}
    return program.run("image", *words, **defaults | variables)


def course(report):
    return image_results(report)["clean"]


@pytest.fixture
def points(tmp_path):
    observation = observe(POINTS, noise=0.1)
    observation.write_uvfits(tmp_path / "in.uvfits")
    return observation


def residual_of(samples, model):
    """The direct sums of the data less a model image, at every 37th pixel."""
    y, x = np.indices(model.shape).reshape(2, -1)
    lmn = Source(x, y, 0).lmn.T
    held = model.ravel() != 0
    left = samples.values - np.exp(2j * np.pi * samples.uvw @ lmn[held].T) @ model.ravel()[held]
    fringes = np.exp(-2j * np.pi * lmn[::37] @ samples.uvw.T)
    return (fringes @ (samples.weights * left)).real / samples.weights.sum()


@pytest.mark.parametrize("gridder", GRIDDERS)
def test_sources_are_recovered_down_to_the_noise(on_device, points, gridder):
    report = clean(on_device, "--use", f"gridder={gridder}", weight="natural")
    model = on_device.pixels("sky-model.fits")
    for source in POINTS:
        flux, x, y = flux_near(model, source)
        assert flux == pytest.approx(source.flux, rel=0.01, abs=0.01)
        assert np.hypot(x - source.x, y - source.y) < 0.1
    residual = on_device.pixels("sky-residual.fits")
    weights = points.samples().weights
    assert residual.std() == pytest.approx(
        0.1 * np.sqrt(weights @ weights / 2) / weights.sum(), rel=0.2
    )
    right = residual_of(points.samples(), model)
    assert relative_error(residual.ravel()[::37], right) < (0.02 if gridder == "facet" else 2e-3)
    assert course(report)["stopped"] == "the threshold was reached"


def test_minor_cycle_equals_a_plain_clark_loop(on_device, points):
    clean(on_device, niter=25, gain=0.05, mgain=0.9)
    residual, psf = on_device.pixels(), np.pad(on_device.pixels("sky-psf.fits"), SIZE // 2)
    listed, model = np.abs(residual) > 0.1 * residual.max(), np.zeros_like(residual)
    for _ in range(25):
        y, x = np.unravel_index(np.abs(residual * listed).argmax(), residual.shape)
        flux = 0.05 * residual[y, x] / psf.max()
        model[y, x] += flux
        residual -= flux * psf[SIZE - y : 2 * SIZE - y, SIZE - x : 2 * SIZE - x]
    assert relative_error(on_device.pixels("sky-model.fits"), model) < 1e-5


def test_restored_image_is_the_model_in_the_given_beam_plus_the_residual(on_device, points):
    clean(on_device, niter=60, beam="15arcmin,9arcmin,30deg")
    model = on_device.pixels("sky-model.fits")
    right = on_device.pixels("sky-residual.fits")
    y, x = np.indices(model.shape)
    for row, column in np.argwhere(model):
        turned = ((y - row) + 1j * (column - x)) * np.exp(-1j * np.radians(30))
        right += model[row, column] * 0.0625 ** ((turned.real / 5) ** 2 + (turned.imag / 3) ** 2)
    assert np.abs(on_device.pixels("sky-image.fits") - right).max() < 2e-6
    header = on_device.header("sky-image.fits")
    assert [header[key] for key in ("BMAJ", "BMIN", "BPA")] == pytest.approx([0.25, 0.15, 30])
    assert on_device.header("sky-model.fits")["BUNIT"] == "JY/PIXEL"
    page = (on_device.folder / "sky.html").read_text()
    assert all(title in page for title in ("Restored image", "Residual", "Course of the CLEAN"))


@pytest.mark.parametrize("gridder", GRIDDERS)
def test_multiscale_takes_extended_emission_in_few_components(on_device, gridder):
    blob = Source(40, 55, 10, major=14, minor=14)
    observe([blob, POINTS[0]], noise=0.1).write_uvfits(on_device.folder / "in.uvfits")
    report = clean(on_device, "--use", f"gridder={gridder}", multiscale=True, auto_mask=4)
    model = on_device.pixels("sky-model.fits")
    assert flux_near(model, blob, 30)[0] == pytest.approx(10, rel=0.02)
    assert flux_near(model, POINTS[0])[0] == pytest.approx(2, rel=0.02)
    assert "GAUSSIAN" in (on_device.folder / "sky-sources.txt").read_text()
    assert on_device.pixels("sky-residual.fits").std() < 1.5e-3
    assert course(report)["components"] < course(clean(on_device, auto_mask=4))["components"] / 2


@pytest.mark.parametrize("gridder", GRIDDERS)
def test_bins_are_cleaned_jointly_and_an_empty_one_is_survived(on_device, gridder):
    sources = [Source(70, 20, 2, -1.5), Source(30, 60, 1, 0.8)]
    observation = observe(sources, noise=0.02)
    observation.flags[:, 2] = True  # the middle one of three windows
    observation.write_uvfits(on_device.folder / "in.uvfits")
    report = clean(on_device, "--use", f"gridder={gridder}", channels_out=5)
    assert any("empty" in warning for warning in report["warnings"])
    weights, dirty = [], []
    bins = np.split(np.sort(observation.frequencies.ravel()), [2, 5, 7, 10])
    for number, channels in enumerate(bins):
        model = on_device.pixels(f"sky-{number:04}-model.fits")
        for source in sources:
            right = source.flux * np.mean((channels / REFERENCE) ** source.index)
            assert flux_near(model, source)[0] == pytest.approx(right, rel=0.01)
        header = on_device.header(f"sky-{number:04}-image.fits")
        assert header["CRVAL3"] == pytest.approx(channels.mean(), rel=1e-3)
        weights.append(header["SUMWT"])
        dirty.append(on_device.pixels(f"sky-{number:04}-dirty.fits"))
    assert weights[2] == weights[3] == 0
    for product in ("dirty", "psf", "residual", "image"):
        assert np.isnan(on_device.pixels(f"sky-0002-{product}.fits")).all()
    assert relative_error(on_device.pixels(), np.average(np.nan_to_num(dirty), 0, weights)) < 1e-6
    assert (on_device.pixels("sky-MFS-image.fits") == on_device.pixels("sky-image.fits")).all()
    first = (on_device.folder / "sky-sources.txt").read_text().splitlines()[1].split(",")
    assert float(first[5].strip("[")) / float(first[4]) == pytest.approx(-1.5, abs=0.03)


def test_outliers_get_fields_of_their_own(on_device):
    outlier = Source(-60, 150, 5)
    observe([*POINTS, outlier], noise=0.1).write_uvfits(on_device.folder / "in.uvfits")
    listed = write_list(on_device.folder / "bright.txt", [POINTS[0], outlier])
    clean(on_device, "--use", "gridder=facet", outliers=listed)
    assert on_device.pixels("sky-residual.fits").std() < 1.5e-3
    image = on_device.pixels("sky-outlier1-image.fits")
    assert image[32, 32] == pytest.approx(5, rel=0.01)
    place = WCS(on_device.header("sky-outlier1-image.fits")).celestial.wcs_pix2world(32, 32, 0)
    right = [float(cell.removesuffix("deg")) for cell in outlier.line().split(",")[2:4]]
    assert np.allclose(place, right, rtol=0, atol=1e-6)
    assert not (on_device.folder / "sky-outlier2-image.fits").exists()
    on_device.refuses("run", "image", input="in.uvfits", outliers=listed, saying="gridder=facet")


def test_a_mask_confines_the_model_and_a_run_continues_from_one(on_device, points):
    clean(on_device, niter=0)
    mask = np.zeros((SIZE, SIZE), np.int16)
    mask[10:30, 60:80] = 1
    header = on_device.header()
    header["CRPIX1"] += 0.01
    fits.writeto(on_device.folder / "mask.fits", mask, header)
    clean(on_device, mask="mask.fits", threshold="50mJy")
    model, residual = on_device.pixels("sky-model.fits"), on_device.pixels("sky-residual.fits")
    assert model.sum() == pytest.approx(2, abs=0.06)
    assert not model[mask == 0].any()

    clean(on_device, model="sky-model.fits", niter=0, prediction="degrid")
    assert relative_error(on_device.pixels("sky-residual.fits"), residual) < 1e-3
    clean(on_device, model="sky-model.fits")
    assert on_device.pixels("sky-model.fits").sum() == pytest.approx(3.3, rel=0.02)


@pytest.mark.parametrize("variable", ["mask", "model"])
def test_an_image_on_another_grid_is_refused_by_name(feedhorn, points, variable):
    clean(feedhorn, niter=0)
    run = {"input": "in.uvfits", "size": SIZE, "scale": SCALE, "niter": 5, variable: "other.fits"}
    for size, cards, cause in [
        (SIZE // 2, {}, "48 x 48"),
        (SIZE, {"CDELT1": -0.051, "CDELT2": 0.051}, "pixels are"),
        (SIZE, {"CDELT1": 0.05}, "not square"),
        (SIZE, {"CRVAL2": -30.05}, "from the phase centre"),
        (SIZE, {"CRPIX1": 48}, "CRPIX"),
        (SIZE, {"CTYPE1": "RA---TAN"}, "SIN"),
        (SIZE, {"PV2_2": -1.73}, "slanted"),
    ]:
        header = feedhorn.header()
        header.update(cards)
        fits.writeto(feedhorn.folder / "other.fits", np.ones((size, size)), header, overwrite=True)
        feedhorn.refuses("run", "image", saying=["other.fits", "another grid", cause], **run)


def test_divergence_ends_with_status_3_and_the_best_result(on_device, points):
    clean(on_device, niter=30, output="start")
    run = {"input": "in.uvfits", "size": SIZE, "scale": SCALE, "model": "start-model.fits"}
    done = on_device("run", "image", niter=1000, gain=2.5, status=3, **run)
    assert "diverged" in done.stderr
    for product in ("model", "residual", "image"):
        kept, best = (on_device.pixels(f"{name}-{product}.fits") for name in ("sky", "start"))
        assert relative_error(kept, best) < 1e-4


@pytest.mark.parametrize("gridder", GRIDDERS)
def test_data_that_do_not_fit_are_read_again_for_each_cycle(on_device, gridder):
    observe(POINTS, noise=0.1, rows=12000).write_uvfits(on_device.folder / "in.uvfits")
    run = {"niter": 50, "channels_out": 2, "stokes": "IV", "facet_phase_error": 0.3}
    clean(on_device, "--use", f"gridder={gridder}", output="held", **run)
    report = clean(on_device, "--use", f"gridder={gridder}", memory="9MB", **run)
    assert image_results(report)["chunks"] > 1
    for name in ("0001-I-image", "I-model", "V-dirty"):
        found, right = (on_device.pixels(f"{prefix}-{name}.fits") for prefix in ("sky", "held"))
        assert relative_error(found, right) < 1e-3


@pytest.mark.parametrize("gridder", [*GRIDDERS, "direct"])
def test_deterministic_runs_give_the_same_bits(on_device, gridder):
    observation = observe(POINTS, noise=0.1, rows=300 if gridder == "direct" else 9000)
    spread = 10 ** np.random.default_rng(1).uniform(-9, 0, observation.weights.shape)
    observation = replace(observation, weights=spread.astype(np.float32))
    observation.write_uvfits(on_device.folder / "in.uvfits")
    run = {"niter": 40, "epsilon": 1e-7, "deterministic": True, "facet_phase_error": 0.5}
    words = ["--use", f"gridder={gridder}", "--threads", 4]
    for name in ("a", "b"):
        clean(on_device, *words, output=name, size=32 if gridder == "direct" else SIZE, **run)
    for product in ("dirty", "psf", "image"):
        assert (
            on_device.pixels(f"a-{product}.fits") == on_device.pixels(f"b-{product}.fits")
        ).all()


@pytest.mark.parametrize(("gridder", "prediction"), [("wstack", "degrid"), ("facet", "direct")])
def test_ranks_clean_as_one_does(on_device, points, plugin_listing, gridder, prediction):
    if "mpi-ireduce" not in plugin_listing:
        pytest.skip("built without MPI")
    run = {"niter": 50, "channels_out": 3, "prediction": prediction}
    clean(on_device, "--use", f"gridder={gridder}", output="one", **run)
    report = clean(on_device.on_ranks(3), "--use", f"gridder={gridder}", **run)
    assert set(course(report)["predictions"]) == {prediction}
    for name in ("0002-image", "model", "residual"):
        found, right = (on_device.pixels(f"{prefix}-{name}.fits") for prefix in ("sky", "one"))
        assert relative_error(found, right) < 1e-3


@pytest.mark.parametrize("multiscale", [False, True])
def test_m87_cleans_as_in_wsclean(on_device, real_file, multiscale):
    peak, flux = 1.36, 2.82  # of its multiscale CLEAN; with points alone it misses the faint jet
    run = {"size": 512, "scale": "0.2mas", "niter": 20000, "auto_mask": 4, "auto_threshold": 1}
    path = real_file("vlba_m87_8ghz.uvfits")
    on_device.run("image", input=path, beam="2.67mas,0.96mas,160deg", multiscale=multiscale, **run)
    model = on_device.pixels("sky-model.fits")
    assert on_device.pixels("sky-image.fits").max() == pytest.approx(peak, rel=0.05)
    assert model.sum() == pytest.approx(flux, rel=0.05)
    north, west = 0.2 * (np.indices(model.shape) - 256)
    jet = model * (np.hypot(north, west) >= 2) * (np.hypot(north, west) <= 20)
    angle = np.degrees(np.arctan2(-(west * jet).sum(), (north * jet).sum())) % 360
    assert angle == pytest.approx(288, abs=5)


@pytest.mark.parametrize("gridder", GRIDDERS)
def test_reference_simulation_cleans_as_in_wsclean(feedhorn, casacore, test_data, gridder):
    sources = [(150.0, 52.0, 1.0, 0), (151.2, 52.5, 2.0, 0), (149.1, 51.3, 0.5, -0.7)]
    options = (
        "--duration 14400 --integration 300 --channels 4 --width 4e6 --radius 8000 --noise 0.5"
    )
    command = [sys.executable, test_data / "imaging" / "simulate_ms.py", "sim.ms", *options.split()]
    command += [f"--source={','.join(map(str, source))}" for source in sources]
    subprocess.run(command, cwd=feedhorn.folder, check=True, capture_output=True)
    run = {"input": "sim.ms", "size": 1024, "scale": "8arcsec", "niter": 20000, "auto_mask": 5}
    report = feedhorn.run("image", "--use", f"gridder={gridder}", **run)
    header, image = feedhorn.header("sky-image.fits"), feedhorn.pixels("sky-image.fits")
    beam_area = np.pi / (4 * np.log(2)) * header["BMAJ"] * header["BMIN"] / header["CDELT2"] ** 2
    for ra, dec, flux, index in sources:
        mean = flux * np.mean((1 + np.arange(4) * 4 / 140) ** index)
        right = Source(*WCS(header).celestial.wcs_world2pix(ra, dec, 0), mean)
        found, x, y = flux_near(image, right, 9)
        assert found / beam_area == pytest.approx(mean, rel=0.01)
        assert np.hypot(x - right.x, y - right.y) < 0.1
    assert feedhorn.pixels("sky-residual.fits").std() == pytest.approx(0.85e-3, rel=0.1)
    if gridder == "facet":
        formed = [cycle["tiles_formed"] for cycle in course(report)["history"]]
        count = report["backends"]["gridder"]["results"]["facets"]["count"]
        assert 4 * min(formed) < formed[-1] == count


def test_a_cycle_that_raises_the_peak_is_tried_again_less_deep(feedhorn, real_file):
    report = clean(feedhorn, input=real_file("eht_m87_227ghz.uvfits"), size=128, scale="2uas")
    assert course(report)["mgain"] < 0.8
    assert np.abs(feedhorn.pixels("sky-residual.fits")).max() < np.abs(feedhorn.pixels()).max() / 4


def test_models_apply_to_their_own_stokes_parameter(feedhorn, points):
    clean(feedhorn, stokes="IV", niter=50, output="a")
    for model in ("a-I-model.fits", "a-I-sources.txt"):
        clean(feedhorn, stokes="IV", niter=0, model=model)
        assert not feedhorn.pixels("sky-V-model.fits").any()
        assert relative_error(*(feedhorn.pixels(f"{n}-I-image.fits") for n in ("sky", "a"))) < 1e-5
    run = {"input": "in.uvfits", "size": SIZE, "scale": SCALE}
    feedhorn.refuses("run", "image", model="a-V-model.fits", saying="Stokes V", **run)
    listed = write_list(feedhorn.folder / "between.txt", POINTS)
    feedhorn.refuses("run", "image", model=listed, saying=["between.txt", "source 2"], **run)
