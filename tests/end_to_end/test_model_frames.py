"""Models in another frame than the data's, judged by Astropy's conversions."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from models import POINTS, edit, read_column, write_image
from observation import CENTRE_DEG, LIGHT_SPEED, relative_error
from sky import PIXEL, SCALE, SIZE, Source, observe, predict

FRAMES = {
    "GALACTIC": "galactic",
    "J2000": FK5(),
    "ICRS": "icrs",
    "B1950": FK4(obstime=Time(60000, format="mjd")),
}
GRID = {"size": SIZE, "scale": SCALE}


def write_set(casacore, folder, observation, frame):
    """Returns the phase centre."""
    path = observation.write_ms(casacore, folder / "in.ms")
    with edit(casacore, path / "FIELD") as table:
        table.putcolkeyword("PHASE_DIR", "MEASINFO", {"type": "direction", "Ref": frame})
    return SkyCoord(*CENTRE_DEG, unit="deg", frame=FRAMES[frame])


def lmn_of(place, centre):
    offset = place.icrs.frame.transform_to(centre.frame).transform_to(centre.skyoffset_frame())
    x, y, z = offset.cartesian.xyz.value
    return np.array([y, z, x])


def on_data_grid(place, centre, flux):
    east, north, _ = lmn_of(place, centre) / PIXEL
    return Source(SIZE // 2 - east, SIZE // 2 + north, flux)


def parallel_hand(casacore, program):
    return read_column(casacore, program.folder / "in.ms")[..., 0]


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(
    ("frame", "tolerance"), [("J2000", 1e-4), ("B1950", 2e-3), ("GALACTIC", 1e-3)]
)
def test_a_listed_gaussian_has_its_place_and_angle(on_device, casacore, frame, tolerance, absolute):
    observation = observe(POINTS, rows=60, w_spread=150)
    centre = write_set(casacore, on_device.folder, observation, frame)
    place = SkyCoord(212, -24, unit="deg", frame=FK5)
    (on_device.folder / "sky.txt").write_text(
        "Format = Type, Ra, Dec, I, MajorAxis, MinorAxis, Orientation, OrientationIsAbsolute\n"
        f"GAUSSIAN,212deg,-24deg,1,3000,300,25,{absolute}\n"
    )
    on_device.run("predict", input="in.ms", model="sky.txt")
    uvw = observation.uvw[:, None, None] * observation.frequencies[..., None] / LIGHT_SPEED
    exponent, origin, step = 0, place if absolute else centre.transform_to(FK5), 1e-4 * units.rad
    for width, angle in ((3000, 25), (300, 115)):
        ends = [
            origin.directional_offset_by(turn * units.deg, step) for turn in (angle, angle + 180)
        ]
        axis = (lmn_of(ends[0], centre) - lmn_of(ends[1], centre)) / (2 * step.value)
        exponent -= (np.pi * np.radians(width / 3600) * uvw @ axis) ** 2 / (4 * np.log(2))
    right = np.exp(exponent + 2j * np.pi * uvw @ (lmn_of(place, centre) - [0, 0, 1]))
    assert relative_error(parallel_hand(casacore, on_device), right) < tolerance


def write_foreign_image(path, centre, kind, sources=POINTS, **cards):
    """Centred on the data, but with its own axes. Returns its sources on the data's grid."""
    if kind == "galactic":
        there = centre.galactic.spherical
        cards |= {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN", "EQUINOX": None}
    else:
        there = centre.transform_to(FK5).spherical
        cards |= {"CROTA2": 20.0} if kind == "rotated" else {}
    write_image(path, sources, CRVAL1=there.lon.deg, CRVAL2=there.lat.deg, **cards)
    wcs = WCS(fits.getheader(path), naxis=2)
    return [on_data_grid(wcs.pixel_to_world(s.x, s.y), centre, s.flux) for s in sources]


@pytest.mark.parametrize("prediction", ["direct", "degrid"])
@pytest.mark.parametrize(
    ("frame", "kind"), [("B1950", "J2000"), ("ICRS", "galactic"), ("J2000", "rotated")]
)
def test_a_fits_model_is_turned_to_the_data(on_device, casacore, frame, kind, prediction):
    observation = observe(POINTS, rows=60)
    centre = write_set(casacore, on_device.folder, observation, frame)
    sources = write_foreign_image(on_device.folder / "model.fits", centre, kind)
    on_device.run("predict", input="in.ms", model="model.fits", prediction=prediction)
    assert relative_error(parallel_hand(casacore, on_device), predict(observation, sources)) < 2e-4


@pytest.mark.parametrize("frame", ["B1950", "GALACTIC"])
def test_the_pixels_of_wsclean_lie_along_the_data_whatever_their_label(feedhorn, casacore, frame):
    observation = observe(POINTS, rows=60)
    centre = write_set(casacore, feedhorn.folder, observation, frame)
    write_foreign_image(feedhorn.folder / "model.fits", centre, "J2000", ORIGIN="WSClean")
    feedhorn.run("predict", input="in.ms", model="model.fits")
    assert relative_error(parallel_hand(casacore, feedhorn), predict(observation, POINTS)) < 1e-4


def test_a_fine_j2000_model_fits_icrs_data_converted_or_not(feedhorn, casacore):
    observation = observe(POINTS, rows=60)
    finer = 1e-4  # pixels of 0.018 arcseconds
    flat = replace(observation, uvw=observation.uvw * [1, 1, 0])
    centre = write_set(casacore, feedhorn.folder, replace(flat, uvw=flat.uvw / finer), "ICRS")
    steps = {"CDELT1": -np.degrees(PIXEL) * finer, "CDELT2": np.degrees(PIXEL) * finer}
    write_foreign_image(feedhorn.folder / "converted.fits", centre, "J2000", **steps)
    write_image(feedhorn.folder / "relabelled.fits", POINTS, **steps)
    for model in ("converted.fits", "relabelled.fits"):
        feedhorn.run("predict", input="in.ms", model=model)
        assert relative_error(parallel_hand(casacore, feedhorn), predict(flat, POINTS)) < 1e-4
    write_image(feedhorn.folder / "off.fits", POINTS, CRVAL2=CENTRE_DEG[1] + 0.2 / 3600, **steps)
    feedhorn.refuses("run", "predict", input="in.ms", model="off.fits", saying="phase centre")


def test_the_numbers_of_a_b1950_centre_are_not_those_of_j2000(feedhorn, casacore):
    write_set(casacore, feedhorn.folder, observe(POINTS, rows=60), "B1950")
    model = write_image(feedhorn.folder / "model.fits", POINTS)
    feedhorn.refuses("run", "predict", input="in.ms", model=model, saying="phase centre")


def test_clean_writes_its_list_in_j2000_and_reads_it_back(feedhorn, casacore):
    centre = write_set(casacore, feedhorn.folder, observe(POINTS[:1], rows=200), "B1950")
    feedhorn.run("image", input="in.ms", niter=20, **GRID)
    ra, dec = (feedhorn.folder / "sky-sources.txt").read_text().splitlines()[1].split(",")[2:4]
    place = SkyCoord(ra, dec.replace(".", ":", 2), unit=("hourangle", "deg"), frame=FK5)
    found = on_data_grid(place, centre, 1)
    assert np.hypot(found.x - POINTS[0].x, found.y - POINTS[0].y) < 2e-3
    feedhorn.run("image", input="in.ms", model="sky-sources.txt", output="again", **GRID)
    assert np.allclose(feedhorn.pixels("again-model.fits"), feedhorn.pixels("sky-model.fits"))


def test_imaging_turns_a_model_and_a_mask_onto_its_grid(feedhorn, casacore):
    centre = SkyCoord(*CENTRE_DEG, unit="deg", frame=FK5)
    sources = write_foreign_image(feedhorn.folder / "model.fits", centre, "rotated")
    write_set(casacore, feedhorn.folder, observe(sources, rows=200), "J2000")
    feedhorn.run("image", input="in.ms", model="model.fits", **GRID)
    assert np.abs(feedhorn.pixels("sky-residual.fits")).max() < 1e-3

    box = [Source(x, y, 1) for x in range(68, 73) for y in range(18, 23)]
    write_foreign_image(feedhorn.folder / "mask.fits", centre, "rotated", box)
    feedhorn.run("image", input="in.ms", mask="mask.fits", niter=100, **GRID)
    y, x = np.nonzero(feedhorn.pixels("sky-model.fits"))
    assert np.hypot(x - sources[0].x, y - sources[0].y).max() < 3.6
    assert feedhorn.pixels("sky-model.fits").sum() == pytest.approx(2, abs=0.2)

    write_foreign_image(feedhorn.folder / "corner.fits", centre, "rotated", [Source(1, 1, 1)])
    feedhorn.refuses("run", "image", input="in.ms", model="corner.fits", saying="beyond", **GRID)


def test_a_mask_may_be_repeated_for_each_stokes_parameter(feedhorn, casacore):
    write_set(casacore, feedhorn.folder, observe(POINTS, rows=200), "J2000")
    write_image(feedhorn.folder / "mask.fits", POINTS[1:], POINTS[1:])
    feedhorn.run("image", input="in.ms", mask="mask.fits", threshold=0.1, **GRID)
    assert np.argwhere(feedhorn.pixels("sky-model.fits")).tolist() == [[POINTS[1].y, POINTS[1].x]]
    write_image(feedhorn.folder / "mixed.fits", POINTS[1:], POINTS)
    feedhorn.refuses("run", "image", input="in.ms", mask="mixed.fits", saying="differ", **GRID)
