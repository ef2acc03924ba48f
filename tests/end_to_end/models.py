"""FITS models to give to the program, and the column that it makes of them."""

import numpy as np
from astropy.io import fits
from observation import CENTRE_DEG
from sky import PIXEL, SIZE, Source

POINTS = [Source(70, 20, 2), Source(31, 62, -0.5)]


def write_image(path, *planes, **cards):
    """One plane along the STOKES axis for each list of sources. A card of None is left out."""
    pixels = np.zeros((len(planes), 1, SIZE, SIZE))
    for plane, sources in zip(pixels, planes, strict=True):
        for source in sources:
            plane[0, source.y, source.x] = source.flux
    header = {"BUNIT": "JY/PIXEL", "EQUINOX": 2000.0}
    for axis, (name, value, step, pixel) in enumerate(
        [
            ("RA---SIN", CENTRE_DEG[0], -np.degrees(PIXEL), SIZE // 2 + 1),
            ("DEC--SIN", CENTRE_DEG[1], np.degrees(PIXEL), SIZE // 2 + 1),
            ("FREQ", 1.4e8, 1e6, 1),
            ("STOKES", 1, 1, 1),
        ],
        1,
    ):
        for key, card in (("CTYPE", name), ("CRVAL", value), ("CDELT", step), ("CRPIX", pixel)):
            header[f"{key}{axis}"] = card
    given = {key: card for key, card in (header | cards).items() if card is not None}
    fits.writeto(path, pixels, fits.Header(given))
    return path


def read_column(casacore, path, name="MODEL_DATA"):
    """Of a set from Observation.write_ms, as [row][window][channel][correlation]."""
    with casacore.table(str(path), ack=False) as table:
        return table.getcol(name).reshape(-1, 3, 5, 4)


def edit(casacore, path):
    return casacore.table(str(path), readonly=False, ack=False)
