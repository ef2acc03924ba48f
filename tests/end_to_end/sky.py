"""A seeded observation of a known sky, and the plain formulas that judge models of it."""

from dataclasses import dataclass, replace

import numpy as np
from observation import CENTRE_DEG, LIGHT_SPEED, Observation

SIZE, SCALE, PIXEL = 96, "3arcmin", np.radians(3 / 60)
REFERENCE = 2.0**20 * 139


@dataclass
class Source:
    x: float  # pixels, from 0
    y: float
    flux: float
    index: float = 0
    major: float = 0  # pixels
    minor: float = 0
    angle: float = 0  # degrees

    @property
    def lmn(self):
        east, north = (SIZE // 2 - self.x) * PIXEL, (self.y - SIZE // 2) * PIXEL
        return np.array([east, north, np.sqrt(1 - east**2 - north**2) - 1])

    def visibilities(self, metres, frequencies):
        uvw = metres * frequencies[..., None] / LIGHT_SPEED
        sine, cosine = np.sin(np.radians(self.angle)), np.cos(np.radians(self.angle))
        along = uvw @ [sine, cosine, 0] * self.major * PIXEL
        across = uvw @ [cosine, -sine, 0] * self.minor * PIXEL
        envelope = np.exp(-(np.pi**2) * (along**2 + across**2) / (4 * np.log(2)))
        flux = self.flux * (frequencies / REFERENCE) ** self.index
        return flux * envelope * np.exp(2j * np.pi * (uvw @ self.lmn))

    def line(self):
        east, north, z = self.lmn
        ra0, dec0 = np.radians(CENTRE_DEG)
        dec = np.degrees(np.arcsin(north * np.cos(dec0) + (1 + z) * np.sin(dec0)))
        ra = np.degrees(ra0 + np.arctan2(east, (1 + z) * np.cos(dec0) - north * np.sin(dec0)))
        arcsec = np.degrees(PIXEL) * 3600
        shape = f"{self.major * arcsec},{self.minor * arcsec},{self.angle}" if self.major else ",,"
        kind = "GAUSSIAN" if self.major else "POINT"
        return f"s,{kind},{ra}deg,{dec}deg,{self.flux},[{self.index}],true,,{shape}\n"


def write_list(path, sources):
    path.write_text(
        "Format = Name, Type, Ra, Dec, I, SpectralIndex, LogarithmicSI, "
        f"ReferenceFrequency='{REFERENCE}', MajorAxis, MinorAxis, Orientation\n"
        + "".join(source.line() for source in sources)
    )
    return path


def predict(observation, sources):
    """Stokes I as [row][window][channel]."""
    metres = observation.uvw[:, None, None]
    return sum(source.visibilities(metres, observation.frequencies) for source in sources)


def observe(sources, noise=0.0, rows=900, w_spread=25):
    base = Observation.random(rows=rows)
    rng = np.random.default_rng(5)
    lengths = rng.uniform(0, 330, rows) * np.exp(2j * np.pi * rng.random(rows))
    uvw = np.stack([lengths.real, lengths.imag, rng.normal(0, w_spread, rows)], axis=-1)
    base = replace(base, uvw=uvw)
    values = predict(base, sources)[..., None] * [1, 1, 0, 0]
    values += noise * (rng.normal(size=values.shape) + 1j * rng.normal(size=values.shape))
    return replace(base, values=values.astype(np.complex64))


def flux_near(model, source, reach=10):
    """The flux round a source, and the pixel where it is centred."""
    y, x = np.indices(model.shape)
    near = model * (np.hypot(x - source.x, y - source.y) <= reach)
    return near.sum(), (x * near).sum() / near.sum(), (y * near).sum() / near.sum()
