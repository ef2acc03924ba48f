"""Real pulsar files against their recorded values."""

import json
import subprocess
import sys

import numpy as np
import pytest
from driver import results
from numpy.testing import assert_allclose, assert_array_equal
from pulsar_files import Archive, coherency, filterbank_of


@pytest.fixture
def folder(test_data):
    return test_data / "pulsar"


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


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
        epoch="59313.309837975288889",  # the middle of the first sample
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
