"""Simulated pulses for the tests of folding, and what an archive makes of them."""

import numpy as np
from pulsar_files import Archive, K


def gaussian(turns, duty):
    return np.exp(-4 * np.log(2) * ((turns - np.rint(turns)) / duty) ** 2)


def phase_of(profile):
    """From -0.5 to 0.5, by the first harmonic."""
    bins = profile.shape[-1]
    return np.angle(profile @ np.exp(2j * np.pi * (np.arange(bins) + 0.5) / bins)) / (2 * np.pi)


def fold(program, **variables):
    report = program.run("fold", **variables)
    return report, Archive(program.folder / "folded.ar")


def presto_series(program, values, start, dm, position=("17:44:29.4", "-11:34:54.6")):
    """Barycentred samples of 1 ms, as a.dat and a.inf."""
    fields = {
        "Telescope used": "GBT",
        "J2000 Right Ascension (hh:mm:ss.ssss)": position[0],
        "J2000 Declination (dd:mm:ss.ssss)": position[1],
        "Epoch of observation (MJD)": start,
        "Barycentered? (1 yes, 0 no)": 1,
        "Number of bins in the time series": values.size,
        "Width of each time series bin (sec)": 1e-3,
        "Dispersion measure (cm-3 pc)": dm,
        "Central freq of low channel (MHz)": 1401,
        "Total bandwidth (MHz)": 100,
        "Number of channels": 100,
        "Channel bandwidth (MHz)": 1,
    }
    (program.folder / "a.inf").write_text("".join(f" {k} = {v}\n" for k, v in fields.items()))
    values.astype("<f4").tofile(program.folder / "a.dat")


def summed(archive, period, reference):
    """The weighted mean of the intensity, dedispersed to `reference` MHz."""
    terms = 2 if archive.header["POL_TYPE"].startswith("AABB") else 1
    intensity = archive.profiles[:, :terms].sum(axis=1)
    spectra = np.fft.rfft(intensity - intensity.mean(axis=-1, keepdims=True))
    turns = K * archive.header["DM"] * (archive.frequencies**-2.0 - reference**-2.0) / period
    spectra *= np.exp(2j * np.pi * np.outer(turns, np.arange(spectra.shape[-1])))
    return np.fft.irfft(np.tensordot(archive.weights, spectra)) / archive.weights.sum()
