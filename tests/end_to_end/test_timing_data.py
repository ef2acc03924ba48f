"""Real pulsar files against their recorded values, and archives against PSRCHIVE and tempo2."""

import json
import os
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from driver import results
from numpy.testing import assert_allclose, assert_array_equal
from pulsar_files import (
    DAY,
    Archive,
    as_codes,
    coherency,
    dada_bytes,
    filterbank_of,
    pulsar_voltages,
    sigproc_bytes,
)


@pytest.fixture
def folder(test_data):
    return test_data / "pulsar"


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def need(program, name):
    """FEEDHORN_PSRCHIVE may name the prefix of an installation."""
    prefix = os.environ.get("FEEDHORN_PSRCHIVE")
    if prefix:
        program.environment["PATH"] = f"{os.environ['PATH']}:{prefix}/bin"
        program.environment["TEMPO2"] = str(Path(prefix) / "share" / "tempo2")
    if not shutil.which(name, path=program.environment["PATH"]):
        pytest.skip(f"{name} is not installed")


def tool(program, name, *words):
    return subprocess.check_output(
        [name, *words], cwd=program.folder, env=program.environment, text=True
    )


def assert_sums(codes, wanted):
    sums = np.rint(codes).sum(axis=0).ravel()
    assert_array_equal(sums[:4], wanted["first_sums"])
    assert sums @ np.arange(1, len(sums) + 1) == wanted["checksum"]


def test_real_sigproc(on_device, folder, expected):
    wanted = expected["28.fil"]
    _, header, values = filterbank_of(on_device, str(folder / "28.fil"), {"plugin": "unpack"})
    assert len(values) == wanted["nsamples"]
    assert_sums(values, wanted["sums"])
    for key in "tstart", "tsamp", "fch1", "foff", "telescope_id", "source_name":
        assert header[key] == wanted["header"][key]
    assert header["src_dej"] == pytest.approx(wanted["header"]["src_dej"], abs=1e-3)


def test_real_psrfits(on_device, folder, expected):
    wanted = expected["parkes_4bit.sf"]
    _, header, values = filterbank_of(
        on_device, str(folder / "parkes_4bit.sf"), {"plugin": "unpack"}
    )
    assert (header["fch1"], header["foff"], len(values)) == (4028, -8, wanted["nsamples"])
    assert_allclose(values[0, 0, :4], wanted["first_scaled_values"], rtol=1e-6)
    means = wanted["scaled_mean_per_polarisation"]
    assert_allclose(values.mean(axis=(0, 2)), means, rtol=1e-6, atol=1e-7 * max(means))


@pytest.mark.parametrize("name", ["sample.dada", "sample_puppi.raw"])
def test_real_voltages(on_device, folder, expected, name):
    wanted = expected[name]
    detect = {"plugin": "detect", "products": "coherency"}
    report, _, values = filterbank_of(on_device, str(folder / name), detect)
    assert len(values) == wanted["nsamples"]
    assert_array_equal(values.sum(axis=0)[:, ::-1], list(wanted["first_channels_sum"].values()))
    first = np.array([wanted["first_pol0_chan0"], wanted["first_pol1_chan0"]]) @ [1, 1j]
    assert_allclose(values[:3, :, -1:], coherency(first.T[None]))
    assert len(report["warnings"]) == (2 if name.endswith("raw") else 0)


def test_real_time_series(on_device, folder, expected):
    wanted = expected["GBT_J1807-0847.dat"]["pulsar"]
    report = on_device.run(
        "fold",
        input=folder / "GBT_J1807-0847.dat",
        period=wanted["topocentric_period_s"],
        nbin=256,
        subint="1h",
    )
    found = results(report, "plot-profiles")
    assert found["snr"] == pytest.approx(wanted["snr"], rel=0.01)
    assert (found["peak_phase"], found["width_bins"]) == (
        wanted["peak_phase"],
        wanted["best_width_bins"],
    )
    assert Archive(on_device.folder / "folded.ar").header["DM"] == wanted["catalogue_dm"]


@pytest.mark.parametrize("band", [4, -4])
def test_the_reference_simulation(on_device, folder, band):
    words = ["guppi", "a.raw", f"--bw={band}", "--overlap=512", "--directio"]
    truth = json.loads(
        subprocess.check_output(
            [sys.executable, folder / "simulate_pulsar.py", *words], cwd=on_device.folder
        )
    )
    on_device.run("fold", input="a.raw", dm=truth["dm"], period=truth["period_s"], nbin=256)
    height, phase, fractions = Archive(on_device.folder / "folded.ar").pulse(truth["period_s"])
    assert height == pytest.approx(truth["peak_i_over_noise_i"], rel=0.1)
    assert phase == pytest.approx(truth["peak_phase"], abs=1 / 256)
    assert_allclose(fractions, list(truth["stokes_over_i"].values()), atol=0.02)


def write_template(folder, bins, duty):
    """The archive, with every profile replaced by a Gaussian at phase 0."""
    turns = ((np.arange(bins) + 0.5) / bins + 0.5) % 1 - 0.5
    with fits.open(folder / "folded.ar") as units:
        units["SUBINT"].data["DATA"][:] = 30000 * np.exp(-4 * np.log(2) * (turns / duty) ** 2)
        units["SUBINT"].header["DM"] = 0
        units.writeto(folder / "template.ar")


@pytest.mark.parametrize("width", [1.0, -1.0])
def test_psrchive_opens_and_times_the_archive(feedhorn, width):
    need(feedhorn, "psrstat")
    period, phase, duty, start = 0.0015581, 0.3, 0.02, 43210.123456789
    voltages = pulsar_voltages(4, 1 << 18, width, 10, period, phase, duty, peak=10)
    (feedhorn.folder / "a").write_bytes(
        dada_bytes(as_codes(voltages, 8), width=width, UTC_START="2023-02-25-12:00:10.123456789")
    )
    report = feedhorn.run("fold", input="a", dm=10, period=period, nbin=256, subint="70ms")
    facts = tool(
        feedhorn, "psrstat", "-Qq", "-c", "nsubint,nchan,npol,nbin,dm,bw,state", "folded.ar"
    )
    assert facts.split() == ["4", "4", "4", "256", "10", str(4 * int(width)), "Coherence"]
    best = tool(feedhorn, "pdmp", "-g", "/null", "folded.ar").split("Best S/N =")[1].split()[0]
    assert float(best) == pytest.approx(results(report, "plot-profiles")["snr"], rel=0.03)

    write_template(feedhorn.folder, 256, duty)
    for scrunch, count in ("-Fp", 4), ("-FTp", 1):
        lines = tool(
            feedhorn, "pat", "-j", scrunch[1:], "-f", "tempo2", "-s", "template.ar", "folded.ar"
        )
        arrivals = [line.split() for line in lines.splitlines() if "folded.ar" in line]
        assert len(arrivals) == count
        for _, frequency, mjd, *_ in arrivals:
            turns = (float((Decimal(mjd) - DAY) * 86400) - start) / period - phase
            assert float(frequency) == 400
            assert abs(turns - round(turns)) * period < 1e-6


@pytest.mark.parametrize(("units", "telescope"), [("TCB", "MeerKAT"), ("TDB", "GBT")])
def test_epochs_from_a_par_file_leave_no_residual_in_tempo2(feedhorn, units, telescope):
    need(feedhorn, "tempo2")
    par = "PSRJ J0000+0000\nRAJ 00:00:00\nDECJ 00:00:00\nF0 20\nPEPOCH 58000\nDM 12.5\n"
    par += f"UNITS {units}\nTZRMJD 58000\nTZRFRQ 1400\nTZRSITE gbt\n"
    (feedhorn.folder / "my pulsar.par").write_text(par)
    (feedhorn.folder / "a.par").write_text(par)
    data = sigproc_bytes(np.zeros((400000, 1, 1)), tstart=58107.5, tsamp=0.02, telescope_id=0)
    (feedhorn.folder / "a").write_bytes(data)
    feedhorn.refuses("run", "fold", input="a", par="my pulsar.par", saying="give telescope=")
    feedhorn.run("fold", input="a", par="my pulsar.par", telescope=telescope, subint="20min")
    archive = Archive(feedhorn.folder / "folded.ar")
    assert archive.header["DM"] == 12.5
    epochs = [Decimal("58107.5") + Decimal(time) / 86400 for time in archive.rows["OFFS_SUB"]]
    lines = [f" a 1500 {epoch:.15f} 1 {telescope.lower()}\n" for epoch in epochs]
    (feedhorn.folder / "a.tim").write_text("FORMAT 1\n" + "".join(lines))
    tool(feedhorn, "tempo2", "-nofit", "-residuals", "-f", "a.par", "a.tim")
    residuals = np.loadtxt(feedhorn.folder / "residuals.dat")[:, 1]
    assert len(residuals) == 7
    assert np.ptp(residuals) < 1e-7
