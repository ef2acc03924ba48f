"""A seeded filterbank with bursts and pulsars, for the surveys of searches in interference."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DISPERSION = 1 / 2.41e-4
FWHM = float(np.sqrt(8 * np.log(2)))
Floats = NDArray[np.floating]


class Beam:
    """`values` is [time][channel] in units of the noise, from 1500 MHz down to 1200 MHz.

    Sample i has its middle at (i + 0.5) * tick. Times are those of the highest channel.
    """

    def __init__(
        self, seed: int, seconds: float = 30, channels: int = 256, tick: float = 256e-6
    ) -> None:
        self.random = np.random.default_rng(seed)
        self.tick = tick
        self.channels = channels
        self.samples = round(seconds / tick)
        self.seconds = self.samples * tick
        self.step = -300 / channels
        self.frequencies = 1500 + self.step * np.arange(channels)
        self.lags = DISPERSION * (self.frequencies**-2 - 1500.0**-2)
        self.times = (np.arange(self.samples) + 0.5) * tick
        self.values = self.random.standard_normal((self.samples, channels), np.float32)

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def add_burst(
        self,
        time: float,
        dm: float,
        width: float,
        snr: float,
        spectrum: Floats | None = None,
        tail: float = 0,
    ) -> None:
        """A Gaussian of this width at half height, smeared within each channel, and scattered with
        a time constant of `tail`. `snr` is that of the best boxcar on the sum of all channels."""
        smears = 2 * DISPERSION * dm * abs(self.step) / self.frequencies**3
        lead = int((2 * width + smears.max()) / self.tick) + 4
        length = 2 * lead + int(8 * tail / self.tick)
        places = (time + dm * self.lags) / self.tick - 0.5
        starts = np.rint(places).astype(int) - lead
        hertz = np.fft.rfftfreq(length, self.tick)
        transform = (
            np.exp(-2 * (np.pi * hertz * width / FWHM) ** 2)
            * np.sinc(hertz * self.tick)
            * np.sinc(hertz * smears[:, None])
            * np.exp(-2j * np.pi * hertz * self.tick * (places - starts)[:, None])
            / (1 + 2j * np.pi * hertz * tail)
        )
        pulses = np.fft.irfft(transform, length)
        if spectrum is not None:
            pulses *= spectrum[:, None]
        sums = np.concatenate([[0], pulses.sum(axis=0).cumsum()])
        best = max((sums[w:] - sums[:-w]).max() / np.sqrt(w) for w in range(1, length))
        pulses *= snr * np.sqrt(self.channels) / best
        for channel, start in enumerate(starts):
            self.values[start : start + length, channel] += pulses[channel]

    def add_pulsar(self, period: float, dm: float, duty: float, snr: float) -> None:
        """Gaussian pulses of a constant period. `snr` is that of a matched filter."""
        bins = 8192
        phases = (np.arange(bins) + 0.5) / bins - 0.5
        profile = np.exp(-0.5 * (phases * FWHM / duty) ** 2).astype(np.float32)
        profile *= snr / np.sqrt(profile.var() * self.values.size)
        for channel, lag in enumerate(self.lags):
            places = (self.times - dm * lag) * (bins / period)
            self.values[:, channel] += profile[np.floor(places).astype(np.int64) % bins]

    def write(self, path: Path) -> None:
        """As SIGPROC, in bytes with a mean of 80 and a noise of 8."""
        fields: dict[str, int | float] = {
            "nchans": self.channels,
            "nbits": 8,
            "nifs": 1,
            "fch1": 1500.0,
            "foff": self.step,
            "tsamp": self.tick,
            "tstart": 60000.0,
        }
        with path.open("wb") as file:
            for key in ("HEADER_START", *fields, "HEADER_END"):
                file.write(struct.pack("<i", len(key)) + key.encode())
                if key in fields:
                    file.write(struct.pack("<i" if key[0] == "n" else "<d", fields[key]))
            for rows in np.array_split(self.values, 1 + self.samples // 1024):
                file.write((8 * rows + 80.5).clip(0, 255).astype(np.uint8).tobytes())
