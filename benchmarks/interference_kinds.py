"""Kinds of interference, each a function that adds it to a Beam.

The defaults of `condition` and `find-pulses` were chosen on TUNED, and measured on HELD_OUT.
docs/interference.md names the kinds on which rules were changed after that.
"""

from collections.abc import Callable, Iterator

import numpy as np
from simulated_beam import Beam, Floats

Kind = Callable[[Beam], None]


def spans(beam: Beam, rate: float, shortest: float, longest: float) -> Iterator[slice]:
    """Stretches of samples at random times, `rate` a second."""
    for _ in range(round(rate * beam.seconds)):
        width = max(1, round(beam.log_uniform(shortest, longest) / beam.tick))
        first = int(beam.random.integers(beam.samples - width))
        yield slice(first, first + width)


def part_of_band(beam: Beam, least: float, most: float) -> slice:
    count = max(1, round(beam.log_uniform(least, most) * beam.channels))
    first = int(beam.random.integers(beam.channels - count + 1))
    return slice(first, first + count)


def add_flat(beam: Beam, span: slice, band: slice, snr: float) -> None:
    """`snr` is that within the rectangle."""
    beam.values[span, band] += snr / np.sqrt(beam.values[span, band].size)


def coloured(beam: Beam, knee: float, index: float) -> Floats:
    """Unit noise whose power falls as frequency to the `index` above the knee, in hertz."""
    hertz = np.fft.rfftfreq(beam.samples, beam.tick)
    white = np.fft.rfft(beam.random.standard_normal(beam.samples))
    noise = np.fft.irfft(white * (1 + (hertz / knee) ** 2) ** (-index / 4), beam.samples)
    return np.asarray(noise / noise.std(), np.float32)


def add_to_all(beam: Beam, series: Floats) -> None:
    """In units of the noise of the band's sum."""
    beam.values += (series / np.sqrt(beam.channels)).astype(np.float32)[:, None]


def clean(_: Beam) -> None:
    """Nothing but the noise."""


def spikes(beam: Beam) -> None:
    """2 a second across the band, up to 2 ms, S/N 8 to 300."""
    for span in spans(beam, 2, 0.2e-3, 2e-3):
        add_flat(beam, span, slice(None), beam.log_uniform(8, 300))


def partial_spikes(beam: Beam) -> None:
    """2 a second in 10 to 60% of the band, up to 4 ms, S/N 10 to 200."""
    for span in spans(beam, 2, 0.2e-3, 4e-3):
        add_flat(beam, span, part_of_band(beam, 0.1, 0.6), beam.log_uniform(10, 200))


def blips(beam: Beam) -> None:
    """5 a second in 0.4 to 3% of the band, 2 to 60 ms, 1 to 15 sigma."""
    for span in spans(beam, 5, 2e-3, 60e-3):
        beam.values[span, part_of_band(beam, 0.004, 0.03)] += beam.log_uniform(1, 15)


def bumps(beam: Beam) -> None:
    """One in 2 s across the band, smooth, 10 to 300 ms, S/N 10 to 100."""
    for span in spans(beam, 0.5, 20e-3, 0.6):
        shape = np.hanning(span.stop - span.start)
        shape *= beam.log_uniform(10, 100) / np.sqrt(beam.channels * shape @ shape)
        beam.values[span] += shape[:, None]


def red_noise(beam: Beam) -> None:
    """In all channels, with a knee at 1 Hz, as strong as the noise of the band's sum."""
    add_to_all(beam, coloured(beam, 1, 2))


def hum(beam: Beam) -> None:
    """50 Hz in all channels, with the amplitude of the noise of the band's sum."""
    add_to_all(beam, np.sin(2 * np.pi * 50 * beam.times))


def transmitters(beam: Beam) -> None:
    """One in 2 s in 3 to 20% of the band, 0.1 to 1.5 s, 0.2 to 2 sigma."""
    for span in spans(beam, 0.5, 0.1, 1.5):
        beam.values[span, part_of_band(beam, 0.03, 0.2)] += beam.log_uniform(0.2, 2)


def mixture(beam: Beam) -> None:
    """Spikes, blips and red noise together."""
    for kind in (spikes, blips, red_noise):
        kind(beam)


def radar(beam: Beam) -> None:
    """Pulses of one sample every 2.7 ms in 2% of the band, up to 25 sigma as a beam sweeps by."""
    pulses = np.diff(np.floor(beam.times / 2.7e-3), prepend=0)
    beam_shape = np.exp(-0.5 * ((beam.times + beam.random.uniform(0, 5)) % 5 - 2.5) ** 2 / 0.05**2)
    beam.values[:, part_of_band(beam, 0.02, 0.02)] += (25 * pulses * beam_shape)[:, None]


def lightning(beam: Beam) -> None:
    """One a second, of up to 6 strokes with exponential tails and a steep spectrum."""
    spectrum = (beam.frequencies / 1350) ** -6 / np.sqrt(beam.channels)
    for span in spans(beam, 1, 0.1, 0.2):
        for first in beam.random.integers(span.start, span.stop - 60, beam.random.integers(1, 7)):
            stroke = np.exp(-np.arange(60) / beam.log_uniform(1, 10))
            stroke *= beam.log_uniform(5, 100) / np.linalg.norm(stroke)
            beam.values[first : first + 60] += np.outer(stroke, spectrum)


def chirps(beam: Beam) -> None:
    """One in 2 s, a tone of 3 to 10 sigma that rises or falls through 5 to 30% of the band."""
    for span in spans(beam, 0.5, 5e-3, 0.5):
        band = part_of_band(beam, 0.05, 0.3)
        path = np.linspace(band.start, band.stop - 1, span.stop - span.start).round().astype(int)
        path = path[:: beam.random.choice([-1, 1])]
        beam.values[np.arange(span.start, span.stop), path] += beam.log_uniform(3, 10)


def packets(beam: Beam) -> None:
    """20 a second, noisy, of 0.5 to 5 ms, in three fixed parts of 6% of the band."""
    bands = [part_of_band(beam, 0.06, 0.06) for _ in range(3)]
    for span in spans(beam, 20, 0.5e-3, 5e-3):
        cells = beam.values[span, bands[beam.random.integers(3)]]
        cells += beam.log_uniform(0.5, 8) * beam.random.exponential(size=cells.shape)


def dropouts(beam: Beam) -> None:
    """One a second, of 1 to 100 ms, in which a quarter of the band or all of it falls silent."""
    for span in spans(beam, 1, 1e-3, 0.1):
        share = beam.random.choice([0.25, 1])
        beam.values[span, part_of_band(beam, share, share)] = -10


def gain_steps(beam: Beam) -> None:
    """One in 5 s, of about 0.3 sigma in each channel, more at one end of the band."""
    for span in spans(beam, 0.2, 1e-3, 1e-3):
        beam.values[span.start :] += beam.random.normal(0, 0.3) * np.linspace(
            0.5, 1.5, beam.channels
        )


def satellite(beam: Beam) -> None:
    """Flicker noise of 0.3 sigma under a smooth spectrum that covers a third of the band."""
    centre = beam.random.uniform(1250, 1450)
    spectrum = np.exp(-0.5 * ((beam.frequencies - centre) / 25) ** 2).astype(np.float32)
    beam.values += np.outer(0.3 * coloured(beam, 0.2, 1.5), spectrum)


def rectifier(beam: Beam) -> None:
    """Pulses of 1 ms and S/N 4 across the band, 120 times a second, for a third of the time."""
    is_on = (beam.times + beam.random.uniform(0, 9)) % 9 < 3
    add_to_all(beam, 4 * np.sqrt(beam.tick / 1e-3) * is_on * (beam.times % (1 / 120) < 1e-3))


TUNED: dict[str, Kind] = {
    kind.__name__: kind
    for kind in (clean, spikes, partial_spikes, blips, bumps, red_noise, hum, transmitters, mixture)
}
HELD_OUT: dict[str, Kind] = {
    kind.__name__: kind
    for kind in (radar, lightning, chirps, packets, dropouts, gain_steps, satellite, rectifier)
}
