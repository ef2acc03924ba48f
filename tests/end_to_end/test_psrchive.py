"""Archives against PSRCHIVE and tempo2, which must be installed."""

import os
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from driver import results
from folded_pulses import gaussian, presto_series
from pulsar_files import DAY, Archive, K, as_codes, dada_bytes, pulsar_voltages, sigproc_bytes

SPIN, DM, DUTY = 41.3, 12.5, 0.1
PAR = f"""PSRJ J1744-1134
RAJ 17:44:29.4
DECJ -11:34:54.6
F0 {SPIN}
PEPOCH 58000
DM {DM}
RM 22.2
EPHEM DE421
TZRMJD 58000
TZRFRQ 1400
TZRSITE gbt
"""


@pytest.fixture
def program(feedhorn):
    """FEEDHORN_PSRCHIVE may name the prefix of an installation."""
    prefix = os.environ.get("FEEDHORN_PSRCHIVE")
    if prefix:
        feedhorn.environment["PATH"] = f"{os.environ['PATH']}:{prefix}/bin"
        feedhorn.environment["PSRCHIVE"] = prefix
        feedhorn.environment["TEMPO2"] = str(Path(prefix) / "share" / "tempo2")
    for name in "pat", "tempo2":
        if not shutil.which(name, path=feedhorn.environment["PATH"]):
            pytest.skip(f"{name} is not installed")
    return feedhorn


def tool(program, name, *words):
    return subprocess.check_output(
        [name, *words], cwd=program.folder, env=program.environment, text=True
    )


def arrival_times(program, archive, duty, scrunch="Fp"):
    """pat's frequency, MJD and site for each sub-integration, against a Gaussian at phase 0."""
    with fits.open(program.folder / "folded.ar") as units:
        bins = units["SUBINT"].header["NBIN"]
        units["SUBINT"].data["DATA"][:] = 30000 * gaussian((np.arange(bins) + 0.5) / bins, duty)
        units["SUBINT"].header["DM"] = 0
        units.writeto(program.folder / "template.ar", overwrite=True)
    lines = tool(program, "pat", "-j", scrunch, "-f", "tempo2", "-s", "template.ar", archive)
    rows = [line.split() for line in lines.splitlines() if archive in line]
    # pat prints the site 0 for @, which it has no code for.
    barycentric = tool(program, "psredit", "-Qq", "-c", "site", archive).strip() == "@"
    return [(float(row[1]), Decimal(row[2]), "@" if barycentric else row[4]) for row in rows]


def residuals(program, arrivals):
    """tempo2's, in seconds, with the par file's phase 0 as theirs."""
    lines = [f" a {frequency} {mjd:.15f} 1 {site}\n" for frequency, mjd, site in arrivals]
    (program.folder / "a.tim").write_text("FORMAT 1\n a 1400 58000 1 gbt\n" + "".join(lines))
    words = ["-npsr", "1", "-nobs", "1000", "-nofit", "-residuals", "-f", "a.par", "a.tim"]
    tool(program, "tempo2", *words)
    found = np.loadtxt(program.folder / "residuals.dat")[:, 1]
    return ((found[1:] - found[0]) * SPIN + 0.5) % 1 / SPIN - 0.5 / SPIN


def pulses(program, start, seconds, site="gbt", frequency=1500):
    """Samples of 1 ms, with the phases that tempo2 gives. No leap second may lie among them."""
    nodes = np.array([0, seconds / 2, seconds])
    found = residuals(program, [(frequency, start + Decimal(t) / 86400, site) for t in nodes])
    extra = np.unwrap(SPIN * (found - nodes), period=1)
    times = (np.arange(1000 * seconds) + 0.5) * 1e-3
    turns = SPIN * times + np.polyval(np.polyfit(nodes, extra, 2), times)
    return gaussian(turns, DUTY)[:, None, None]


@pytest.mark.parametrize("width", [1.0, -1.0])
def test_psrchive_opens_and_times_the_archive(program, width):
    period, phase, duty, start = 0.0015581, 0.3, 0.02, 43210.123456789
    voltages = pulsar_voltages(4, 1 << 18, width, 10, period, phase, duty, peak=10)
    (program.folder / "a").write_bytes(
        dada_bytes(as_codes(voltages, 8), width=width, UTC_START="2023-02-25-12:00:10.123456789")
    )
    report = program.run("fold", input="a", dm=10, period=period, nbin=256, subint="70ms")
    facts = tool(
        program, "psrstat", "-Qq", "-c", "nsubint,nchan,npol,nbin,dm,bw,state", "folded.ar"
    )
    assert facts.split() == ["4", "4", "4", "256", "10", str(4 * int(width)), "Coherence"]
    best = tool(program, "pdmp", "-g", "/null", "folded.ar").split("Best S/N =")[1].split()[0]
    assert float(best) == pytest.approx(results(report, "plot-profiles")["snr"], rel=0.03)

    for scrunch, count in ("Fp", 4), ("FTp", 1):
        arrivals = arrival_times(program, "folded.ar", duty, scrunch)
        assert len(arrivals) == count
        for frequency, mjd, _ in arrivals:
            turns = (float((mjd - DAY) * 86400) - start) / period - phase
            assert frequency == 400
            assert abs(turns - round(turns)) * period < 1e-6


@pytest.mark.parametrize(("units", "telescope"), [("UNITS TCB", "MeerKAT"), ("", "GBT")])
def test_epochs_from_a_par_file_leave_no_residual_in_tempo2(program, units, telescope):
    orbit = "BINARY ELL1\nPB 0.07\nA1 0.5\nTASC 58000\nEPS1 0\nEPS2 0\n"
    (program.folder / "my pulsar.par").write_text(PAR + orbit + units)
    (program.folder / "a.par").write_text(PAR + orbit + (units or "UNITS TDB") + "\n")
    data = sigproc_bytes(np.zeros((800000, 1, 1)), tstart=58107.5, tsamp=0.01, telescope_id=0)
    (program.folder / "a").write_bytes(data)
    program.refuses("run", "fold", input="a", par="my pulsar.par", saying="give telescope=")
    program.run("fold", input="a", par="my pulsar.par", telescope=telescope, subint="20min")
    archive = Archive(program.folder / "folded.ar")
    assert (archive.header["DM"], archive.header["RM"]) == (DM, 22.2)
    assert (archive.primary["RA"], archive.primary["DEC"]) == ("17:44:29.4000", "-11:34:54.6000")
    epochs = [Decimal("58107.5") + Decimal(time) / 86400 for time in archive.rows["OFFS_SUB"]]
    found = residuals(program, [(1500, epoch, telescope.lower()) for epoch in epochs])
    assert len(found) == 7
    assert abs(found).max() < 1e-8


def test_psradd_joins_folds_that_lie_days_apart(program):
    (program.folder / "a.par").write_text(PAR + "UNITS TDB\n")
    for name, start in ("a", "58107.5"), ("b", "58112.25"):
        data = sigproc_bytes(pulses(program, Decimal(start), 20), 32, tstart=float(start))
        (program.folder / name).write_bytes(data)
        program.run("fold", input=name, par="a.par", nbin=128, output=name)
    shutil.copy(program.folder / "a.ar", program.folder / "folded.ar")
    assert "F0 41.3" in tool(program, "vap", "-E", "a.ar")
    for options, count in ([], 4), (["-T"], 1):
        tool(program, "psradd", *options, "-o", "sum.ar", "a.ar", "b.ar")
        found = residuals(program, arrival_times(program, "sum.ar", DUTY))
        assert len(found) == count
        assert abs(found).max() < 1e-6
    assert tool(program, "psredit", "-Qq", "-c", "length,rm", "sum.ar").split() == ["40", "22.2"]


def test_psradd_joins_folds_with_one_period(program):
    times = (np.arange(20000) + 0.5) * 1e-3
    for name, later in ("a", 0.0), ("b", 0.25):
        values = gaussian(SPIN * (times + 86400 * later), DUTY)[:, None, None]
        (program.folder / name).write_bytes(sigproc_bytes(values, 32, tstart=DAY + later))
        program.run("fold", input=name, period=1 / SPIN, epoch=DAY, nbin=128, output=name)
    shutil.copy(program.folder / "a.ar", program.folder / "folded.ar")
    tool(program, "psradd", "-T", "-o", "sum.ar", "a.ar", "b.ar")
    [(_, mjd, _)] = arrival_times(program, "sum.ar", DUTY)
    turns = float((mjd - DAY) * 86400) * SPIN
    assert abs(turns - round(turns)) / SPIN < 1e-6


@pytest.mark.parametrize("model", ["par", "period"])
def test_arrival_times_cross_a_leap_second(program, model):
    (program.folder / "a.par").write_text(PAR + "UNITS TDB\n")
    # 21.09375 s are exact as a part of a day.
    start = 57754 - Decimal(1) / 4096
    nodes = [(1500, start + Decimal(t) / 86400, "gbt") for t in (0, 20)]
    first, last = residuals(program, nodes) * SPIN
    spin = SPIN + ((last - first - 20 * SPIN + 0.5) % 1 - 0.5) / 20
    values = gaussian(first + spin * (np.arange(40000) + 0.5) * 1e-3, DUTY)[:, None, None]
    (program.folder / "a").write_bytes(sigproc_bytes(values, 32, tstart=float(start)))
    phase = {"par": "a.par"} if model == "par" else {"period": 1 / spin}
    program.run("fold", input="a", nbin=128, **phase)
    for scrunch, count in ("Fp", 4), ("FTp", 1):
        found = residuals(program, arrival_times(program, "folded.ar", DUTY, scrunch))
        assert len(found) == count
        assert abs(found).max() < 1e-6


@pytest.mark.parametrize("units", ["TDB", "TCB"])
def test_a_barycentred_series_is_not_barycentred_again(program, units):
    (program.folder / "a.par").write_text(f"{PAR}UNITS {units}\n")
    start = Decimal("58107.5")
    # The IAU's definition of TDB.
    ahead = (Decimal("1.550519768e-8") * (start - Decimal("43144.0003725")) * 86400) + Decimal(
        "6.55e-5"
    )
    in_par = start + (ahead / (1 - Decimal("1.550519768e-8")) / 86400 if units == "TCB" else 0)
    presto_series(program, pulses(program, in_par, 20, "@"), start, dm=DM)
    program.run("fold", input="a.dat", par="a.par", nbin=128)
    arrivals = arrival_times(program, "folded.ar", DUTY)
    assert [(K * DM / frequency**2 < 1e-9, site) for frequency, _, site in arrivals] == [
        (True, "@")
    ] * 2
    assert abs(residuals(program, arrivals)).max() < 1e-6
    assert Archive(program.folder / "folded.ar").profiles[0, 0, 0].argmax() in (0, 127)


def test_a_barycentred_filterbank_keeps_the_phase_of_its_par_file(program):
    (program.folder / "a.par").write_text(PAR + "UNITS TDB\n")
    delay = Decimal(K * DM / 1500**2)
    values = pulses(program, Decimal("58107.5") - delay / 86400, 20, "@")
    (program.folder / "a").write_bytes(sigproc_bytes(values, 32, tstart=58107.5, barycentric=1))
    program.run("fold", input="a", par="a.par", nbin=128)
    assert Archive(program.folder / "folded.ar").profiles[0, 0, 0].argmax() in (0, 127)
    arrivals = arrival_times(program, "folded.ar", DUTY)
    assert [(frequency, site) for frequency, _, site in arrivals] == [(1500, "@")] * 2
    found = residuals(program, [(0, mjd - delay / 86400, site) for _, mjd, site in arrivals])
    assert abs(found).max() < 1e-6


def test_a_polyco_for_the_site_folds_a_barycentred_series(program):
    (program.folder / "a.par").write_text(PAR + "UNITS TDB\n")
    tool(program, "tempo2", "-f", "a.par", "-polyco", "58106.5 58108.5 60 12 12 gbt 1400")
    presto_series(program, pulses(program, Decimal("58107.5"), 20, "@"), "58107.5", dm=DM)
    program.run("fold", input="a.dat", polyco="polyco_new.dat", nbin=128)
    archive = Archive(program.folder / "folded.ar")
    epochs = [Decimal("58107.5") + Decimal(time) / 86400 for time in archive.rows["OFFS_SUB"]]
    found = residuals(program, [(0, epoch, "@") for epoch in epochs])
    # ERFA's orbit of the Earth differs from JPL's by up to 40 light microseconds.
    assert abs(found).max() < 4e-5
    assert np.ptp(found) < 1e-8
