"""A file's epoch is the leading edge of its first sample, in reading and in writing."""

import numpy as np
import pytest
from pulsar_files import (
    DAY,
    Archive,
    K,
    dada_bytes,
    filterbank_of,
    guppi_blocks,
    put,
    random_codes,
    sigproc_bytes,
    write_psrfits,
)

PERIOD = 0.0200173
INF = """ Telescope used                         =  GBT
 J2000 Right Ascension (hh:mm:ss.ssss)  =  18:07:38.0000
 J2000 Declination     (dd:mm:ss.ssss)  =  -08:47:43.0000
 Epoch of observation (MJD)             =  60000.0
 Barycentered?           (1 yes, 0 no)  =  {}
 Width of each time series bin (sec)    =  0.001
 Dispersion measure (cm-3 pc)           =  12.5
 Central freq of low channel (MHz)      =  400
"""


def wave(start, samples=6000, tick=1e-3):
    """[time, 1, 1], which peaks a quarter of a turn after time 0."""
    times = start + (np.arange(samples) + 0.5) * tick
    return 100 + 50 * np.cos(2 * np.pi * (times / PERIOD - 0.25))[:, None, None]


def lateness(program, name, period=PERIOD, **variables):
    """Of the peak in the first channel of each sub-integration, in seconds."""
    program.run("fold", input=name, period=period, dm=0, nbin=256, **variables)
    profiles = Archive(program.folder / "folded.ar").profiles[:, 0, 0]
    harmonic = profiles @ np.exp(2j * np.pi * ((np.arange(256) + 0.5) / 256 - 0.25))
    return np.angle(harmonic) / (2 * np.pi) * period


def test_detected_files_of_every_format(feedhorn):
    values = wave(0)
    write_psrfits(feedhorn.folder / "a.sf", values, 32, 3)
    put(feedhorn, "a.fil", sigproc_bytes(values, 32))
    put(feedhorn, "a.dada", dada_bytes(values[None], 32, STATE="Intensity", TSAMP=1000))
    put(feedhorn, "a.inf", INF.format(0).encode())
    put(feedhorn, "a.dat", values.astype("<f4").tobytes())
    for name in "a.sf", "a.fil", "a.dada", "a.dat":
        assert lateness(feedhorn, name) == pytest.approx([0], abs=2e-6)


def test_voltages_and_the_filterbank_made_from_them(feedhorn):
    sizes = np.rint(100 * np.sqrt(wave(0, 8192))).astype(int)
    codes = (sizes * [1, 0])[None]
    put(feedhorn, "a.raw", guppi_blocks(codes, 4096, 16, width=1e-3))
    put(feedhorn, "a.dada", dada_bytes(codes, 16, width=1e-3))
    for name in "a.raw", "a.dada":
        assert lateness(feedhorn, name) == pytest.approx([0], abs=2e-6)
    stages = {"plugin": "detect"}, {"plugin": "downsample", "time": 4}
    assert filterbank_of(feedhorn, "a.raw", *stages)[1]["tstart"] == DAY
    assert lateness(feedhorn, "out.fil") == pytest.approx([0], abs=2e-6)


@pytest.mark.parametrize("offsets", [(0.45, -0.3), (3000.4, 6000.7)])
def test_later_files_keep_their_own_time(on_device, offsets):
    for i, offset in enumerate((0, *offsets)):
        start = 6 * i + (offset + i) * 1e-3
        put(on_device, f"{i}.fil", sigproc_bytes(wave(start), 32, tstart=DAY + start / 86400))
    found = lateness(on_device, "?.fil", subint="3s")
    # A sub-integration may hold only the last few samples.
    assert np.sort(np.abs(found))[5] < 5e-6


@pytest.mark.parametrize(("barycentric", "seconds"), [(0, 1), (1, 2)])
def test_files_join_across_a_leap_second(feedhorn, barycentric, seconds):
    # MJD 57753 ends with one, but not at the barycentre.
    codes = random_codes((3000, 1, 8)) + 128
    for name, start in ("a", -1), ("b", seconds):
        keys = {"tstart": 57754 + start / 86400, "barycentric": barycentric}
        put(feedhorn, name, sigproc_bytes(codes, **keys))
    report, header, found = filterbank_of(feedhorn, ["a", "b"])
    assert (len(found), report["warnings"]) == (6000, [])
    assert header.get("barycentric", 0) == barycentric


def test_a_barycentred_series_stays_marked(feedhorn):
    put(feedhorn, "a.inf", INF.format(1).encode())
    header = filterbank_of(feedhorn, put(feedhorn, "a.dat", bytes(400)))[1]
    assert (header["barycentric"], header["telescope_id"]) == (1, 6)
    assert (header["src_raj"], header["src_dej"]) == (180738, -84743)
    # PRESTO's epoch is for an infinite frequency, and SIGPROC's for that of the channel.
    assert (header["tstart"] - DAY) * 86400 == pytest.approx(K * 12.5 / 400**2, abs=1e-6)
