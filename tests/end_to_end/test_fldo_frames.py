"""Lists and data meet in one frame, whichever of them is barycentric."""

import numpy as np
import pytest
from pulsar_files import put, sigproc_bytes
from survey import LIGHT_SPEED, Survey
from test_fldo import fold

erfa = pytest.importorskip("erfa")

RA, DEC = np.radians([15 * 16.5, -20])
POSITION = {"src_raj": 163000.0, "src_dej": -200000.0}
INF = """\
 J2000 Right Ascension (hh:mm:ss.ssss)  =  16:30:00.0000
 J2000 Declination     (dd:mm:ss.ssss)  =  -20:00:00.0000
"""


def ratio():
    """A period at the geocentre over that at the barycentre, at MJD 60000."""
    velocity = erfa.epv00(2400000.5, 60000 + 71 / 86400)[1]["v"] * erfa.DAU / 86400
    return 1 - velocity @ erfa.s2c(RA, DEC) / LIGHT_SPEED


def accelsearch(period, barycentric, inf="", samples=4000):
    return (
        "Cand Sigma Power Power Harm (ms) (Hz) FFT 'r' (Hz/s) FFT 'z' (m/s^2) Notes\n------\n"
        f"1 20.0 100 100 8 5.0 200.0 {samples * 1e-3 / period:.9f}(3) 0.0 0.0(1) 0.0\n\n"
        f" Data file name without suffix = a\n{inf}"
        f" Barycentered?           (1 yes, 0 no)  =  {barycentric}\n"
        f" Number of bins in the time series = {samples}\n"
        " Width of each time series bin (sec) = 0.001\n Dispersion measure (cm-3 pc) = 0\n"
    )


def sifted(period, samples=4000):
    return (
        "#  file:candnum DM SNR sigma numharm ipow cpow P(ms) r z numhits\n"
        f"a_DM0.00_ACCEL_0:1 0.00 9 8 4 50 40 {1e3 * period:.17g} {samples * 1e-3 / period} 0 (2)\n"
    )


def write(program, values, **keys):
    put(program, "in.fil", sigproc_bytes(values[:, None], 32, telescope_id=0, **keys))


def period_of(program, text, **variables):
    return fold(program, text, drift=0, plots=0, **variables)[0]["period_s"]


@pytest.mark.parametrize("data", [0, 1])
@pytest.mark.parametrize("listed", [0, 1])
def test_periods_move_into_the_frame_of_the_data(feedhorn, data, listed):
    assert abs(ratio() - 1) > 9e-5
    wanted = pytest.approx(0.01 * ratio() ** (listed - data), rel=3e-8)
    values = Survey(4000, 8).values
    write(feedhorn, values, barycentric=data)
    assert period_of(feedhorn, accelsearch(0.01, listed, INF)) == wanted
    assert period_of(feedhorn, accelsearch(0.01, listed), ra="16:30:00", dec="-20:00:00") == wanted
    write(feedhorn, values, barycentric=data, **POSITION)
    assert period_of(feedhorn, accelsearch(0.01, listed)) == wanted
    assert period_of(feedhorn, f"period_s,dm,accel,barycentric\n0.01,0,0,{listed}\n") == wanted
    assert period_of(feedhorn, [(0.01, 0, 0)], frame=["site", "barycentre"][listed]) == wanted
    put(feedhorn, "a_DM0.00_ACCEL_0", accelsearch(0.01, listed).encode())
    assert period_of(feedhorn, sifted(0.01)) == wanted


def test_a_result_holds_in_the_other_frame(feedhorn):
    values = Survey(4000, 8).values
    write(feedhorn, values, **POSITION)
    fold(feedhorn, [(0.01, 0, 3000)], drift=0, plots=0)
    result = (feedhorn.folder / "fldo-candidates.csv").read_text()
    # The same waves reach the barycentre this much later.
    place = erfa.epv00(2400000.5, 60000 + 69.184 / 86400)[1]["p"] * erfa.DAU
    delay = 69.184 + place @ erfa.s2c(RA, DEC) / LIGHT_SPEED
    write(feedhorn, values, barycentric=1, tstart=60000 + delay / 86400, **POSITION)
    assert period_of(feedhorn, result) == pytest.approx(0.01 / ratio(), rel=1e-7)


@pytest.mark.parametrize("form", ["no position", "barycentric", "topocentric"])
def test_what_is_not_known_is_tried(on_device, form):
    survey = Survey(100000, 2, 1e-3)
    survey.add_pulsar(0.00573, 0, 0, 30, 0.3)
    write(on_device, survey.values, **({} if form == "no position" else POSITION))
    listed = 0.00573 / (1 if form == "topocentric" else ratio())
    text = accelsearch(listed, 1, samples=100000) if form == "no position" else sifted(listed, 1e5)
    (found,) = fold(on_device, text, archives=True)
    assert found["period_s"] == pytest.approx(0.00573, rel=5e-6)
    assert found["snr"] > 20
    assert [path.name for path in on_device.folder.glob("*.ar")] == ["fldo-0001.ar"]


def test_a_position_is_asked_for_where_it_cannot_be_searched(feedhorn):
    write(feedhorn, Survey(4000, 8).values)
    put(feedhorn, "list.txt", accelsearch(0.01, 1).encode())
    variables = {"input": "in.fil", "candidates": "list.txt"}
    feedhorn.refuses("run", "fldo", drift=0, saying=["line 3", "ra= and dec="], **variables)
    feedhorn.refuses("run", "fldo", ra="247.5", dec="-20:00:00", saying="ra is", **variables)
