"""A source appears at its true place, whichever frame the set is stored in. Astropy judges."""

import numpy as np
import pytest
from astropy import coordinates, units
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from astropy.wcs import WCS
from observation import LIGHT_SPEED, Observation

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

DAY = 55000.3
START = Time(DAY, format="mjd")
SITE = coordinates.EarthLocation.from_geodetic(116.67, -26.7)
CENTRE = SkyCoord(250, -50, unit="deg", frame=FK5)
PIXEL = 1 * units.arcmin
IMAGE = {"size": 64, "scale": "1arcmin", "weight": "natural", "epsilon": 1e-6}
FRAMES = {
    "J2000": FK5(),
    "ICRS": coordinates.ICRS(),
    "B1950": FK4(obstime=START),
    "B1950_VLA": FK4(obstime=Time("B1979.9")),
    "GALACTIC": coordinates.Galactic(),
    "SUPERGAL": coordinates.Supergalactic(),
    "ECLIPTIC": coordinates.BarycentricMeanEcliptic(),
    "MECLIPTIC": coordinates.BarycentricMeanEcliptic(equinox=START),
    "TECLIPTIC": coordinates.BarycentricTrueEcliptic(equinox=START),
    "JMEAN": FK5(equinox=START),
    "BMEAN": FK4(equinox=START, obstime=START),
    "APP": coordinates.TETE(obstime=START),
}


@pytest.fixture(autouse=True)
def offline():
    with iers.conf.set_temp("auto_download", False):
        yield


def angles(position):
    return np.array([position.spherical.lon.rad, position.spherical.lat.rad])


def target(centre=CENTRE):
    return centre.directional_offset_by(50 * units.deg, 25 * PIXEL)


def lmn(centre, source):
    """In the frame of `centre`, with m to its north."""
    radius, angle = centre.separation(source).rad, centre.position_angle(source).rad
    return np.array(
        [np.sin(radius) * np.sin(angle), np.sin(radius) * np.cos(angle), np.cos(radius) - 1]
    )


@pytest.fixture
def write(casacore, tmp_path):
    def writer(name, direction, offsets, label="ITRF", path="a.ms", days=DAY, **spectrum):
        """A source of 1 Jy at `offsets`, which are l, m and n - 1 of all rows or of each."""
        observation = Observation.random(rows=200)
        observation.uvw *= 20
        delay = (observation.uvw * offsets).sum(1)[:, None, None] / LIGHT_SPEED
        observation.values[...] = np.exp(2j * np.pi * delay * observation.frequencies)[..., None]
        path = observation.write_ms(casacore, tmp_path / path, TIME=np.ones(200) * days * 86400)
        with edit(casacore, path) as main:
            main.putcolkeyword("UVW", "MEASINFO", {"type": "uvw", "Ref": label})
        with edit(casacore, path / "FIELD") as fields:
            fields.putcolkeyword("PHASE_DIR", "MEASINFO", {"type": "direction", "Ref": name})
            fields.putcell("PHASE_DIR", 0, np.atleast_2d(direction))
        with edit(casacore, path / "ANTENNA") as antennas:
            antennas.addrows(2)
            antennas.putcell("POSITION", 1, np.array(SITE.value.tolist()))
        with edit(casacore, path / "SPECTRAL_WINDOW") as windows:
            windows.putcol("MEAS_FREQ_REF", [spectrum.get("code", 5)] * 3)
        return path

    return writer


def edit(casacore, path):
    return casacore.table(str(path), readonly=False, ack=False)


def assert_source_at(feedhorn, right, arcsec=0.5, **variables):
    """CLEAN is not needed: a parabola through the peak finds the lone source."""
    feedhorn("run", "image", **IMAGE | {"size": 512, "scale": "8arcsec"}, **variables)
    pixels = feedhorn.pixels()
    y, x = np.unravel_index(pixels.argmax(), pixels.shape)
    patch = pixels[y - 1 : y + 2, x - 1 : x + 2]
    slope = np.gradient(patch)
    curvature = [
        [np.gradient(s, axis=axis)[1, 1] for axis in (0, 1)]
        for s in np.gradient(patch, edge_order=2)
    ]
    dy, dx = np.linalg.solve(curvature, [-s[1, 1] for s in slope])
    found = WCS(feedhorn.header()).celestial.pixel_to_world(x + dx, y + dy)
    if found.frame.name == "fk4":
        found = SkyCoord(*angles(found), unit="rad", frame=FK4(obstime=START))
    assert pixels.max() > 0.995
    assert found.icrs.separation(right.icrs).arcsec < arcsec


@pytest.mark.parametrize("name", FRAMES)
def test_uvw_in_the_frame_of_the_phase_centre(feedhorn, write, name):
    centre = CENTRE.transform_to(FRAMES[name], merge_attributes=False)
    source = target().transform_to(FRAMES[name], merge_attributes=False)
    path = write(name, angles(centre), lmn(centre, source))
    assert_source_at(feedhorn, target(), input=path)


@pytest.mark.parametrize(
    ("name", "label"), [("GALACTIC", "J2000"), ("APP", "J2000"), ("J2000", "B1950")]
)
def test_uvw_in_a_frame_of_their_own(feedhorn, write, name, label):
    centre, source = (p.transform_to(FRAMES[label]) for p in (CENTRE, target()))
    path = write(name, angles(CENTRE.transform_to(FRAMES[name])), lmn(centre, source), label)
    assert_source_at(feedhorn, target(), input=path)


def test_prediction_turns_the_uvw_too(feedhorn, write, casacore, tmp_path):
    path = write("GALACTIC", angles(CENTRE.galactic), lmn(CENTRE.galactic, target().galactic))
    ra, dec = np.degrees(angles(target()))
    (tmp_path / "sky.txt").write_text(
        f"Format = Name, Type, Ra, Dec, I\na,POINT,{ra}deg,{dec}deg,1\n"
    )
    feedhorn("run", "predict", input=path, model="sky.txt")
    with casacore.table(str(path), ack=False) as ms:
        assert abs(ms.getcol("MODEL_DATA") - ms.getcol("DATA"))[..., 0].max() < 3e-3


def test_inputs_in_different_frames(feedhorn, write):
    paths = []
    for name in ("J2000", "B1950", "GALACTIC"):
        centre, source = (p.transform_to(FRAMES[name]) for p in (CENTRE, target()))
        paths.append(str(write(name, angles(centre), lmn(centre, source), path=f"{name}.ms")))
    assert_source_at(feedhorn, target(), input=",".join(paths))


@pytest.mark.parametrize(("name", "kind"), [("AZELGEO", "AltAz"), ("HADEC", "HADec")])
def test_a_drift_scan_is_moved_to_its_first_centre(feedhorn, write, tmp_path, name, kind):
    days = DAY + np.arange(200) // 50 * 100 / 86400
    frame = getattr(coordinates, kind)(obstime=Time(days, format="mjd"), location=SITE)
    direction = [0.3, 1.2] if kind == "AltAz" else [0.3, -0.6]
    seen = SkyCoord(*np.transpose([direction] * 200), unit="rad", frame=frame).fk5
    centres = SkyCoord(*angles(seen), unit="rad", frame=FK5)
    source = target(centres[0])
    path = write(name, direction, lmn(centres, source).T, "J2000", days=days)
    # UT1 - UTC was 0.24 s, which the set does not hold.
    assert_source_at(feedhorn, source, arcsec=5, input=path)
    (tmp_path / "sky.txt").write_text("Format = Name, Type, Ra, Dec, I\na,POINT,1deg,1deg,1\n")
    feedhorn.refuses("run", "predict", input=path, model="sky.txt", saying=["drifts", "phaseshift"])


def centre_of(feedhorn, path):
    feedhorn("run", "image", input=path, **IMAGE)
    return SkyCoord(feedhorn.header()["CRVAL1"], feedhorn.header()["CRVAL2"], unit="deg", frame=FK5)


def test_an_ephemeris_with_an_offset(feedhorn, write, casacore):
    path = write("J2000", np.radians([0.01, -0.02]), np.zeros(3))
    with edit(casacore, path / "FIELD") as fields:
        fields.addcols(casacore.makescacoldesc("EPHEMERIS_ID", 0))
        fields.putcol("EPHEMERIS_ID", [1, -1])
    feedhorn.refuses("run", "image", input=path, saying=["EPHEM1_", "missing"])
    columns = {"MJD": DAY + np.array([-1.25, -0.25, 0.75]), "RA": [359.8, 359.9, 0.1]}
    columns["DEC"] = [59.9, 60, 60.04]
    description = casacore.maketabdesc([casacore.makescacoldesc(name, 0.0) for name in columns])
    with casacore.table(str(path / "FIELD/EPHEM1_Mars.tab"), description, nrow=3, ack=False) as t:
        for name, values in columns.items():
            t.putcol(name, np.array(values))
        t.putkeyword("posrefsys", "ICRF/J2000.0")
    right = SkyCoord(359.97, 59.99, unit="deg", frame=FK5)
    assert centre_of(feedhorn, path).separation(right).arcsec < 0.2


def test_a_polynomial_phase_centre(feedhorn, write, casacore):
    path = write("J2000", [angles(CENTRE) - [1e-3, -2e-3], [1e-5, -2e-5]], np.zeros(3))
    with edit(casacore, path / "FIELD") as fields:
        fields.putcell("NUM_POLY", 0, 1)
        fields.putcell("TIME", 0, DAY * 86400 - 100)
    assert centre_of(feedhorn, path).separation(CENTRE).arcsec < 1e-3


@pytest.mark.parametrize(("name", "arcsec"), [("SUN", 25), ("MARS", 25), ("MOON", 60)])
def test_bodies_of_the_solar_system(feedhorn, write, name, arcsec):
    """Astropy's direction includes aberration, of up to 21 arcsec."""
    right = SkyCoord(*angles(coordinates.get_body(name, START, SITE)), unit="rad", frame=FK5)
    assert centre_of(feedhorn, write(name, [0, 0], np.zeros(3))).separation(right).arcsec < arcsec


def test_a_frame_without_a_position_is_refused(feedhorn, write):
    path = write("COMET", [0, 0], np.zeros(3))
    feedhorn.refuses("run", "image", input=path, saying=["COMET", "fixplanets"])


def test_spectral_cards_and_the_site(feedhorn, write, casacore):
    path = write("J2000", angles(CENTRE), np.zeros(3), code=3)
    with casacore.default_ms_subtable("SOURCE", str(path / "SOURCE")) as sources:
        sources.addcols(casacore.makearrcoldesc("REST_FREQUENCY", 0.0, ndim=1))
        sources.addrows(3)
        sources.putcol("SOURCE_ID", [1, 0, 0])
        sources.putcol("SPECTRAL_WINDOW_ID", [1, -1, 1])
        sources.putcol("REST_FREQUENCY", np.array([[1e8], [2e8], [3e8]]))
    with edit(casacore, path) as main:
        main.putkeyword("SOURCE", f"Table: {path / 'SOURCE'}")
    for spw, line in ((0, 2e8), (1, 3e8)):
        feedhorn("run", "image", input=path, spw=spw, **IMAGE)
        header = feedhorn.header()
        assert (header["SPECSYS"], header["RESTFRQ"]) == ("BARYCENT", line)
    assert [header[f"OBSGEO-{axis}"] for axis in "XYZ"] == pytest.approx(SITE.value.tolist())


def test_spectral_frames_are_converted_to_the_first(feedhorn, write):
    first = write("J2000", angles(CENTRE), lmn(CENTRE, target()), code=1)
    second = write("J2000", angles(CENTRE), lmn(CENTRE, target()), path="b.ms", code=5)
    chosen = {"spw": 0, "channels": 0, **IMAGE}
    feedhorn("run", "image", input=f"{first},{second}", **chosen)
    header = feedhorn.header()
    towards = CENTRE.radial_velocity_correction(obstime=START, location=SITE).to_value("m/s")
    apex = SkyCoord(270, 30, unit="deg", frame=FK4(equinox="B1900"))
    towards += 20e3 * np.cos(CENTRE.separation(apex).rad)
    shift = -120 * 2**20 * towards / LIGHT_SPEED
    assert header["SPECSYS"] == "LSRK"
    assert header["CRVAL3"] - 120 * 2**20 == pytest.approx(shift / 2, abs=5)
    both = feedhorn.pixels()
    feedhorn("run", "image", input=first, **chosen)
    assert abs(feedhorn.pixels() - both).max() < 1e-5
