"""Q, U and V of source lists and FITS models."""

from dataclasses import replace

import numpy as np
import pytest
from models import POINTS, edit, read_column, write_image
from observation import LIGHT_SPEED, relative_error
from sky import REFERENCE, SCALE, SIZE, Source, observe, predict, write_list

PLACE = Source(70, 20, 1)


@pytest.fixture
def observation(casacore, tmp_path):
    made = observe([PLACE], rows=60)
    made.write_ms(casacore, tmp_path / "in.ms")
    return made


def write_row(path, **cells):
    ra, dec = PLACE.line().split(",")[2:4]
    cells = {"Ra": ra, "Dec": dec, "ReferenceFrequency": REFERENCE} | cells
    path.write_text(f"Format = {', '.join(cells)}\n{','.join(map(str, cells.values()))}\n")
    return path


def correlations(i, q, u, v, codes=(9, 10, 11, 12)):
    linear = [i + q, u + 1j * v, u - 1j * v, i - q]
    circular = [i + v, q + 1j * u, q - 1j * u, i - v]
    by_code = [None, i, q, u, v, *circular, *linear]
    return np.stack([by_code[code] for code in codes], axis=-1)


@pytest.mark.parametrize("codes", [(9, 10, 11, 12), (12, 9, 11, 10), (5, 8, 6, 7), (1, 2, 3, 4)])
def test_each_correlation_gets_its_own_flux(feedhorn, casacore, observation, codes):
    with edit(casacore, feedhorn.folder / "in.ms/POLARIZATION") as table:
        table.putcell("CORR_TYPE", 0, np.int32(codes))
    model = write_row(feedhorn.folder / "sky.txt", I=10, Q=1, U=-2, V=0.5, SpectralIndex=-0.7)
    feedhorn.run("predict", input="in.ms", model=model)
    unit = predict(observation, [PLACE])
    total = 10 * (observation.frequencies / REFERENCE) ** -0.7
    right = correlations(total * unit, unit, -2 * unit, 0.5 * unit, codes)
    assert np.abs(read_column(casacore, feedhorn.folder / "in.ms") - right).max() < 1e-3


def test_a_correlation_of_mixed_feeds_is_refused(feedhorn, casacore, observation):
    with edit(casacore, feedhorn.folder / "in.ms/POLARIZATION") as table:
        table.putcell("CORR_TYPE", 0, np.int32([13, 14, 15, 16]))
    model = write_row(feedhorn.folder / "sky.txt", I=1)
    feedhorn.refuses("run", "predict", input="in.ms", model=model, saying="CORR_TYPE")


@pytest.mark.parametrize("logarithmic", [True, False])
@pytest.mark.parametrize("form", ["fraction", "at the reference frequency", "at a wavelength"])
def test_faraday_rotation_turns_q_into_u(on_device, casacore, observation, form, logarithmic):
    def total(frequency):
        ratio = frequency / REFERENCE
        return 10 * ratio**-0.7 if logarithmic else 10 - 0.7 * (ratio - 1)

    def linear(frequency):
        return 0.2 * total(frequency) * np.exp(2j * (0.3 + 12.5 * (LIGHT_SPEED / frequency) ** 2))

    given = linear(LIGHT_SPEED / 2.5 if form == "at a wavelength" else REFERENCE)
    cells = {
        "fraction": {"PolarizedFraction": 0.2, "PolarizationAngle": 0.3},
        "at the reference frequency": {"Q": given.real, "U": given.imag},
        "at a wavelength": {"Q": given.real, "U": given.imag, "ReferenceWavelength": 2.5},
    }[form] | {"I": 10, "SpectralIndex": -0.7, "LogarithmicSI": logarithmic}
    model = write_row(on_device.folder / "sky.txt", RotationMeasure=12.5, **cells)
    on_device.run("predict", input="in.ms", model=model)
    unit, band = predict(observation, [PLACE]), observation.frequencies
    fluxes = total(band), linear(band).real, linear(band).imag, 0
    right = correlations(*(flux * unit for flux in fluxes))
    assert np.abs(read_column(casacore, on_device.folder / "in.ms") - right).max() < 1e-3


@pytest.mark.parametrize(("prediction", "ranks"), [("direct", 1), ("degrid", 1), ("degrid", 2)])
def test_fits_models_give_the_parameters_that_they_name(
    on_device, casacore, observation, plugin_listing, prediction, ranks
):
    if ranks > 1 and "mpi-ireduce" not in plugin_listing:
        pytest.skip("built without MPI")
    program = on_device.on_ranks(ranks) if ranks > 1 else on_device
    planes = [POINTS, [Source(10, 80, 0.3)], [Source(70, 20, -0.4)], [Source(50, 50, 0.2)]]
    write_image(program.folder / "iq.fits", *planes[:2])
    write_image(program.folder / "u.fits", planes[2], CRPIX4=-1)
    write_image(program.folder / "v.fits", planes[3], CRVAL4=4)
    program.run("predict", input="in.ms", model="v.fits,iq.fits,u.fits", prediction=prediction)
    right = correlations(*(predict(observation, plane) for plane in planes))
    assert relative_error(read_column(casacore, program.folder / "in.ms"), right) < 1e-4


def test_models_of_both_parallel_hands_keep_their_difference(feedhorn, casacore, observation):
    write_image(feedhorn.folder / "hands.fits", POINTS, POINTS[:1], CRVAL4=-5, CDELT4=-1)
    feedhorn.run("predict", input="in.ms", model="hands.fits")
    xx, yy = predict(observation, POINTS), predict(observation, POINTS[:1])
    right = np.stack([xx, 0 * xx, 0 * xx, yy], axis=-1)
    assert relative_error(read_column(casacore, feedhorn.folder / "in.ms"), right) < 1e-4


def test_lists_add_up_but_images_of_one_parameter_do_not(feedhorn, casacore, observation):
    for name, source in zip("ab", POINTS, strict=True):
        write_list(feedhorn.folder / f"{name}.txt", [source])
        write_image(feedhorn.folder / f"{name}.fits", [source])
    feedhorn.refuses("run", "predict", input="in.ms", model="a.fits,b.fits", saying="second image")
    feedhorn.run("predict", input="in.ms", model="a.txt,b.txt,a.fits")
    found = read_column(casacore, feedhorn.folder / "in.ms")[..., 0]
    assert relative_error(found, predict(observation, [*POINTS, POINTS[0]])) < 1e-4


def test_imaging_subtracts_the_polarisation_of_a_list(feedhorn):
    observation = observe([PLACE], rows=200)
    unit = predict(observation, [PLACE])
    values = correlations(10 * unit, unit, -2 * unit, 0.5 * unit, (9, 12, 10, 11))
    replace(observation, values=values).write_uvfits(feedhorn.folder / "in.uvfits")
    model = write_row(feedhorn.folder / "sky.txt", I=10, Q=1, U=-2, V=0.5)
    feedhorn.run("image", input="in.uvfits", size=SIZE, scale=SCALE, stokes="IQUV", model=model)
    for stokes, flux in zip("IQUV", (10, 1, -2, 0.5), strict=True):
        assert feedhorn.pixels(f"sky-{stokes}-model.fits")[20, 70] == pytest.approx(flux)
        assert np.abs(feedhorn.pixels(f"sky-{stokes}-residual.fits")).max() < 2e-3
