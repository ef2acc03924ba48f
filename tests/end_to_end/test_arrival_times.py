"""Which time and which site an archive gives a pulse."""

import numpy as np
import pytest
from astropy.io import fits
from folded_pulses import fold, gaussian, phase_of, presto_series
from numpy.testing import assert_allclose
from pulsar_files import DAY, K, as_codes, dada_bytes, random_codes, sigproc_bytes

SPIN = 19.7
# From astropy, for J1807-0847 at the GBT, when it is MJD 59313.31 at the barycentre.
DOPPLER = 0.99990706966


def polyco(site, middle=DAY, turns=0.0, rms=-9.0):
    return f"J1 1-Jan-23 0.0 {middle} 10.0 0.0 {rms}\n{turns} {SPIN} {site} 60 3 1500\n0 0 0\n"


def series(program, name, seconds, later=0.0, **header):
    """Samples of 1 ms, with a pulse at phase 0.25."""
    times = later + (np.arange(1000 * seconds) + 0.5) * 1e-3
    values = gaussian(SPIN * times - 0.25, 0.2)[:, None, None]
    (program.folder / name).write_bytes(sigproc_bytes(values, 32, **header))


def start_of(archive):
    return tuple(archive.primary[key] for key in ("STT_IMJD", "STT_SMJD", "STT_OFFS"))


def test_a_file_starts_at_the_leading_edge_of_its_first_sample(on_device):
    series(on_device, "a", 20)
    _, archive = fold(on_device, input="a", period=1 / SPIN, nbin=256)
    assert start_of(archive) == (DAY, 0, 0)
    assert_allclose(phase_of(archive.profiles), 0.25, atol=1e-6 * SPIN)
    assert (archive.primary["BE_PHASE"], archive.primary["BE_DCC"]) == (1, 0)


@pytest.mark.parametrize(("parts", "channels"), [(2, 1), (2, 16), (1, 1), (1, 4)])
def test_voltages_keep_their_times_however_they_are_split(on_device, parts, channels):
    step, period = parts * 0.5e-6, 3.1234e-4
    times = (np.arange(1 << 17) + 0.5) * step
    # A tone in the middle of an output channel, with a smooth envelope.
    hertz = 1e6 * (0.5 / channels - (0.5 if parts == 2 else 0))
    wave = np.sqrt(gaussian(times / period - 0.25, 0.2)) * np.exp(2j * np.pi * hertz * times)
    codes = as_codes(wave[None, :, None], gain=120)[..., :parts]
    (on_device.folder / "a").write_bytes(dada_bytes(codes))
    _, archive = fold(on_device, input="a", period=period, dm=0, nchan=channels, nbin=256)
    assert start_of(archive) == (DAY, 0, 0)
    assert phase_of(archive.profiles[0, 0, 0]) == pytest.approx(0.25, abs=1e-7 / period)


def test_a_later_file_keeps_its_own_times(on_device):
    series(on_device, "a", 10)
    # 21.09375 s are exact as a part of a day, and lie a quarter sample off the grid.
    series(on_device, "b", 10, later=86400 / 4096, tstart=DAY + 1 / 4096)
    _, archive = fold(on_device, input="a,b", period=1 / SPIN, nbin=256, subint="16s")
    assert_allclose(phase_of(archive.profiles), [[[0.25]]] * 2, atol=2e-6 * SPIN)


@pytest.mark.parametrize("model", ["period", "polyco", "barycentric"])
def test_a_leap_second_moves_the_epochs_and_not_the_pulse(feedhorn, model):
    before = 86400 / 4096
    leaps = int(model != "barycentric")
    series(feedhorn, "a", 44, tstart=57754 - 1 / 4096, barycentric=1 - leaps)
    blocks = [
        polyco("gbt", "57753.979166666666666667", SPIN * (before - 1800)),
        polyco("gbt", "57754.0", 0.4, rms=0.7),
        polyco("gbt", "57754.020833333333333333", SPIN * (before + 1801)),
    ]
    (feedhorn.folder / "p").write_text("".join(blocks))
    phase = {"polyco": "p"} if model == "polyco" else {"period": 1 / SPIN}
    _, archive = fold(feedhorn, input="a", nbin=64, subint="0.5s", **phase)
    assert_allclose(phase_of(archive.profiles), 0.25, atol=2e-3)
    nominal = archive.rows["OFFS_SUB"]
    turns = SPIN * (nominal + leaps * (nominal >= before))
    assert_allclose(turns, np.rint(turns), atol=1e-7)
    # PSRCHIVE takes the nearest block, and counts 86400 s in every day.
    for seconds in nominal[[0, 40, 46, -1]]:
        minutes = (seconds - before + (57754 - archive.polyco["REF_MJD"]) * 86400) / 60
        block, minutes = archive.polyco[abs(minutes).argmin()], minutes[abs(minutes).argmin()]
        turns = 60 * minutes * block["REF_F0"] + np.polyval(block["COEFF"][::-1], minutes)
        assert turns == pytest.approx(round(turns), abs=1e-7)


def test_a_polyco_that_was_fitted_across_a_leap_second_is_refused(feedhorn):
    series(feedhorn, "a", 1, tstart=57753.99)
    (feedhorn.folder / "p").write_text(polyco("gbt", 57754, rms=0.7) + polyco("gbt", 57754.2))
    feedhorn.refuses("run", "fold", input="a", polyco="p", saying=["leap second", "par="])


def test_barycentred_data_give_times_at_the_barycentre(feedhorn):
    (feedhorn.folder / "p").write_text(polyco("@"))
    series(feedhorn, "a", 10, barycentric=1)
    presto_series(feedhorn, np.fromfile(feedhorn.folder / "a", "u1")[-40000:].view("<f4"), DAY, 80)
    for phase in {"period": 1 / SPIN}, {"polyco": "p"}:
        for name in "a", "a.dat":
            report, archive = fold(feedhorn, input=name, nbin=256, dm=80, **phase)
            assert (archive.primary["TELESCOP"], archive.polyco["NSITE"][0]) == ("@", "@")
            assert phase_of(archive.profiles[0, 0, 0]) == pytest.approx(0.25, abs=1e-4)
            delay = K * 80 / archive.frequencies[0] ** 2
            assert delay == pytest.approx(K * 80 / 1500**2 if name == "a" else 0, abs=1e-9)
            assert report["warnings"] == []


def test_a_polyco_for_the_site_is_moved_to_the_barycentre(feedhorn):
    (feedhorn.folder / "p").write_text(polyco("gbt", 59313.31))
    values = random_codes((2000, 1, 1)) + 128
    position = {"src_raj": 180737.9999, "src_dej": -84743.7463}
    header = {"tstart": 59313.31, "barycentric": 1}
    (feedhorn.folder / "a").write_bytes(sigproc_bytes(values, **header, **position))
    _, archive = fold(feedhorn, input="a", polyco="p")
    assert archive.rows["PERIOD"][0] * SPIN == pytest.approx(1 / DOPPLER, rel=1e-9)
    (feedhorn.folder / "a").write_bytes(sigproc_bytes(values, **header))
    feedhorn.refuses("run", "fold", input="a", polyco="p", saying="position")


@pytest.mark.parametrize(
    ("telescope_id", "site", "outcome"),
    [
        (6, "1", "GBT"),
        (8, "effix", "Effelsberg"),
        (0, "pks", "Parkes"),
        (6, "7", "is from GBT, but p is for Parkes"),
        (6, "i", "is for WSRT"),
        (6, "coe", "is for Geocenter"),
        (6, "@", "is for the barycentre"),
    ],
)
def test_a_polyco_must_be_for_the_site(feedhorn, telescope_id, site, outcome):
    series(feedhorn, "a", 1, telescope_id=telescope_id)
    (feedhorn.folder / "p").write_text(polyco(site))
    if " " in outcome:
        feedhorn.refuses("run", "fold", input="a", polyco="p", saying=outcome)
    else:
        assert feedhorn.run("fold", input="a", polyco="p")["warnings"] == []
        assert fits.getval(feedhorn.folder / "folded.ar", "TELESCOP") == outcome


def test_the_header_gives_the_dm_and_the_rm(feedhorn):
    (feedhorn.folder / "a").write_bytes(dada_bytes(random_codes((2, 9000, 2, 2)), DM=7.5, RM=-3))
    _, archive = fold(feedhorn, input="a", period=1e-3)
    assert (archive.primary["CHAN_DM"], archive.header["DM"], archive.header["RM"]) == (
        7.5,
        7.5,
        -3,
    )
