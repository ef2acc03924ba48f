"""Simulated filterbanks, and plain references for the searches."""

import csv
import struct

import numpy as np

DISPERSION = 1 / 2.41e-4
LIGHT_SPEED = 299792458.0
FWHM = np.sqrt(8 * np.log(2))


class Survey:
    """Unit noise, to which signals are added. Sample i is centred on i * tick."""

    def __init__(self, samples, channels=64, tick=128e-6, first=1500.0, step=-4.0, seed=1):
        self.tick = tick
        self.step = step
        self.frequencies = first + step * np.arange(channels)
        self.lags = DISPERSION * (self.frequencies**-2 - self.frequencies.max() ** -2)
        self.values = np.random.default_rng(seed).standard_normal((samples, channels), np.float32)
        self.length = samples * tick

    def delays(self, dm):
        return np.floor(dm * self.lags / self.tick + 0.5).astype(int)

    def add_top_hat(self, first, width, dm, snr, channels=slice(None)):
        chosen = np.arange(len(self.lags))[channels]
        for c, delay in zip(chosen, self.delays(dm)[chosen], strict=True):
            self.values[first + delay : first + delay + width, c] += snr / np.sqrt(
                width * len(chosen)
            )

    def add_pulsar(self, period, dm, accel, snr, duty=0.05):
        """The parameters hold at mid-file, and `snr` is that of a matched filter."""
        samples, channels = self.values.shape
        table = np.exp(-0.5 * ((np.arange(4096) + 0.5 - 2048) / 4096 * FWHM / duty) ** 2)
        table = (table * snr / (table.std() * np.sqrt(samples * channels))).astype(np.float32)
        times = np.arange(samples) * self.tick - self.length / 2
        for c in range(channels):
            u = times - dm * self.lags[c]
            turns = (u - accel * u * u / (2 * LIGHT_SPEED)) / period
            self.values[:, c] += table[np.floor(turns * 4096).astype(int) & 4095]

    def codes(self, bits=8):
        if bits == 32:
            return self.values
        scale = {1: 1, 2: 1, 4: 2.5, 8: 16, 16: 500}[bits]
        codes = np.floor(2 ** (bits - 1) + scale * self.values).clip(0, 2**bits - 1)
        return codes.astype(np.uint16 if bits == 16 else np.uint8)

    def write(self, path, bits=8, codes=None, start=0.0):
        """As SIGPROC, beginning `start` seconds into MJD 60000."""
        codes = self.codes(bits) if codes is None else codes
        if bits < 8:
            groups = codes.reshape(-1, 8 // bits)
            codes = sum(groups[:, k] << (bits * k) for k in range(8 // bits))

        def text(word):
            return struct.pack("<i", len(word)) + word.encode()

        header = text("HEADER_START") + text("source_name") + text("<b>PSR</b>")
        for key, value in {"nchans": len(self.lags), "nbits": bits, "nifs": 1}.items():
            header += text(key) + struct.pack("<i", value)
        reals = {"fch1": self.frequencies[0], "foff": self.step, "tsamp": self.tick}
        for key, value in {**reals, "tstart": 60000 + start / 86400}.items():
            header += text(key) + struct.pack("<d", value)
        path.write_bytes(header + text("HEADER_END") + codes.tobytes())
        return path.name


def dedispersed(values, delays):
    length = len(values) - delays.max()
    return sum(values[d : d + length, c].astype(float) for c, d in enumerate(delays))


def candidates(program, output):
    with (program.folder / f"{output}-candidates.csv").open() as file:
        return [{key: float(cell) for key, cell in row.items()} for row in csv.DictReader(file)]


def series(program, dm):
    return np.fromfile(program.folder / f"search_DM{dm:.2f}.dat", np.float32)
