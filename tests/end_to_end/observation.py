"""A small seeded observation, the plain sums that judge its images, and writers for each format."""

from dataclasses import dataclass, replace

import numpy as np
from astropy.io import fits

LIGHT_SPEED = 299792458.0
SIZE, SCALE, PIXEL = 32, "0.25deg", np.radians(0.25)
CENTRE_DEG = (200.0, -30.0)
LINEAR, CIRCULAR = ("XX", "YY", "XY", "YX"), ("RR", "LL", "RL", "LR")
FORMULAS = {
    LINEAR: {"I": (0, 1, 1, 1), "Q": (0, 1, -1, 1), "U": (2, 3, 1, 1), "V": (2, 3, -1, 1j)},
    CIRCULAR: {"I": (0, 1, 1, 1), "V": (0, 1, -1, 1), "Q": (2, 3, 1, 1), "U": (2, 3, -1, 1j)},
}


def relative_error(found, right):
    return np.linalg.norm(found - right) / np.linalg.norm(right)


@dataclass
class Samples:
    uvw: np.ndarray  # wavelengths
    values: np.ndarray
    weights: np.ndarray

    def where(self, keep):
        return Samples(self.uvw[keep], self.values[keep], self.weights[keep])

    def image(self, psf=False, pixel=PIXEL):
        m, l = (np.mgrid[:SIZE, :SIZE] - SIZE // 2) * pixel * np.array([1, -1])[:, None, None]  # noqa: E741
        lmn = np.stack([l, m, np.sqrt(1 - l * l - m * m) - 1], axis=-1)
        weighted = self.weights * (1 if psf else self.values)
        return (np.exp(-2j * np.pi * (lmn @ self.uvw.T)) @ weighted).real / self.weights.sum()

    def density_weighted(self, robust=None):
        """Uniform without `robust`."""
        side = 4 * int(np.ceil(1.2 * SIZE / 4))
        folded = self.uvw[:, :2] * np.where(self.uvw[:, 1:2] < 0, -1, 1)
        cells = np.floor(folded * PIXEL * side) @ [1, 2 * side]
        cell = np.unique(cells, return_inverse=True)[1]
        density = np.bincount(cell, self.weights)
        if robust is None:
            return replace(self, weights=self.weights / density[cell])
        f2 = (5 * 10**-robust) ** 2 / ((density**2).sum() / density.sum())
        return replace(self, weights=self.weights / (1 + density[cell] * f2))


@dataclass
class Observation:
    """Arrays are [row][window][channel][correlation]. All are exact in single precision."""

    antennas: np.ndarray
    uvw: np.ndarray  # metres
    frequencies: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    flags: np.ndarray
    correlations: tuple

    @classmethod
    def random(cls, seed=1, rows=90, correlations=LINEAR):
        rng = np.random.default_rng(seed)
        shape = (rows, 3, 5, 4)
        antennas = rng.integers(0, 9, (rows, 2))
        uvw = rng.normal(0, 35, (rows, 3)).clip(-150, 150) * (antennas[:, :1] != antennas[:, 1:])
        values = (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)
        flags = rng.random(shape) < 0.1
        values[rng.random(shape) < 0.02] = np.nan
        frequencies = 2.0**20 * (np.array([[120], [150], [135]]) + 2 * np.arange(5))
        weights = rng.uniform(0.5, 3, shape).astype(np.float32)
        return cls(antennas, uvw, frequencies, values, weights, flags, correlations)

    def samples(self, stokes="I", windows=(0, 1, 2), channels=range(5), rows=slice(None)):
        a, b, sign, divisor = FORMULAS[self.correlations][stokes]
        values = (self.values[..., a].astype(complex) + sign * self.values[..., b]) / 2 / divisor
        weights = 4 * np.minimum(self.weights[..., a], self.weights[..., b]).astype(float)
        chosen = np.zeros(values.shape, bool)
        chosen[np.ix_(np.arange(len(values))[rows], windows, channels)] = True
        chosen[self.antennas[:, 0] == self.antennas[:, 1]] = False
        keep = (
            chosen & ~self.flags[..., a] & ~self.flags[..., b] & np.isfinite(values) & (weights > 0)
        )
        uvw = self.uvw[:, None, None] * self.frequencies[..., None] / LIGHT_SPEED
        return Samples(uvw[keep], values[keep], weights[keep])

    def write_uvfits(self, path, centre=CENTRE_DEG, sources=None, frequency_first=True):
        """Each of u, v and w is split over two single-precision parameters, with a scale."""
        weights = np.where(self.flags, -self.weights, self.weights)
        cube = np.stack([self.values.real, self.values.imag, weights], axis=-1)
        first = self.frequencies[0, 0]
        axes = [("FREQ", first, self.frequencies[0, 1] - first), ("IF", 1, 1)]
        if not frequency_first:
            cube, axes = cube.swapaxes(1, 2), axes[::-1]
        stokes = ("STOKES", -5 if self.correlations == LINEAR else -1, -1)
        axes = [("COMPLEX", 1, 1), stokes, *axes, ("RA", centre[0], 1), ("DEC", centre[1], 1)]
        scaled = self.uvw / LIGHT_SPEED * 2.0**10
        coarse = scaled.astype(np.float32)
        columns = [
            *coarse.T,
            *(scaled - coarse).T,
            (self.antennas + 1) @ [256, 1],
            np.full(len(cube), 2460000.5),
        ]
        names = ["UU---SIN", "VV---SIN", "WW---SIN"] * 2 + ["BASELINE", "DATE"]
        if sources is not None:
            columns, names = [*columns, sources], [*names, "SOURCE"]
        unique = [f"P{i}" for i in range(len(names))]
        primary = fits.GroupsHDU(
            fits.GroupData(cube[:, None, None], bitpix=-32, parnames=unique, pardata=columns)
        )
        for number, (name, value, step) in enumerate(axes, 2):
            for key, card in (("CTYPE", name), ("CRVAL", value), ("CDELT", step), ("CRPIX", 1)):
                primary.header[f"{key}{number}"] = card
        primary.header["OBJECT"] = "<b>Tom & 'Jerry'</b>"
        for number in range(1, 7):
            primary.header[f"XSCAL{number}"] = 2.0**-10
        offsets = [self.frequencies[:, 0] - first]
        tables = [table("AIPS FQ", ("FRQSEL", "J", [1]), ("IF FREQ", "3D", offsets))]
        tables.append(
            table(
                "AIPS SU",
                ("ID. NO.", "J", [1, 2]),
                ("SOURCE", "8A", ["one", "two"]),
                ("RAEPO", "D", [centre[0], 10.0]),
                ("DECEPO", "D", [centre[1], 20.0]),
            )
        )
        fits.HDUList([primary, *tables]).writeto(path)
        # Astropy would apply the scales and merge the names, so they go in afterwards.
        content = path.read_bytes().replace(b"XSCAL", b"PSCAL", 6)
        for placeholder, name in zip(unique, names, strict=True):
            content = content.replace(f"'{placeholder:8}'".encode(), f"'{name:8}'".encode(), 1)
        path.write_bytes(content)
        return path

    def write_ms(self, tables, path, weight_spectrum=True, tiled=True, **columns):
        """One row for each row and window, interleaved. `columns` override or add columns."""
        order = [0, 2, 3, 1]
        rows, windows = self.values.shape[:2]

        def cells(array):
            return np.ascontiguousarray(array[..., order].reshape(rows * windows, -1, 4))

        content = {
            "DATA": cells(self.values),
            "FLAG": cells(self.flags),
            "WEIGHT": cells(self.weights)[:, 0],
            "UVW": self.uvw.repeat(windows, 0),
            "DATA_DESC_ID": np.tile(np.arange(windows)[::-1], rows),
            "ANTENNA1": self.antennas[:, 0].repeat(windows),
            "ANTENNA2": self.antennas[:, 1].repeat(windows),
            "TIME": np.full(rows * windows, 60000 * 86400.0),
            **({"WEIGHT_SPECTRUM": cells(self.weights)} if weight_spectrum else {}),
            **{
                name: cells(c) if np.ndim(c) == 4 else np.repeat(c, windows)
                for name, c in columns.items()
            },
        }
        kinds = {name: "complex" for name in content if name.endswith("DATA")} | {
            "WEIGHT_SPECTRUM": "float"
        }
        description = {
            n: tables.makearrcoldesc(n, 0, ndim=2, valuetype=k)["desc"] for n, k in kinds.items()
        }
        managers = {}
        if tiled:
            description["DATA"] |= {
                "dataManagerType": "TiledShapeStMan",
                "dataManagerGroup": "Tiles",
            }
            spec = {"DEFAULTTILESHAPE": np.int32([4, 5, 16])}
            managers["*1"] = {
                "TYPE": "TiledShapeStMan",
                "NAME": "Tiles",
                "SPEC": spec,
                "COLUMNS": ["DATA"],
            }
        tables.default_ms(str(path), description, managers).close()
        codes = np.int32([[9, 10, 11, 12] if self.correlations == LINEAR else [5, 6, 7, 8]])
        for name, filling in {
            "": content,
            "FIELD": {"PHASE_DIR": np.radians([[CENTRE_DEG], [(10.0, 20.0)]])},
            "SPECTRAL_WINDOW": {
                "CHAN_FREQ": self.frequencies,
                "CHAN_WIDTH": np.full((windows, 5), 2.0**21),
            },
            "POLARIZATION": {"CORR_TYPE": codes},
            "DATA_DESCRIPTION": {"SPECTRAL_WINDOW_ID": np.arange(windows)[::-1].copy()},
        }.items():
            with tables.table(str(path / name), readonly=False, ack=False) as t:
                t.addrows(len(next(iter(filling.values()))))
                for column, value in filling.items():
                    t.putcol(column, value)
        return path

    def write_rick(self, path, newer=True):
        """The first window. The older form has one weight a row and no frequencies."""
        path.mkdir()
        order = [0, 2, 3, 1]
        values = np.where(self.flags, 0, self.values)[:, 0][..., order]
        reach, low, high = np.abs(self.uvw[:, :2]).max(), self.uvw[:, 2].min(), self.uvw[:, 2].max()
        ((self.uvw[:, 0] / reach + 1) / 2).tofile(path / "ucoord.bin")
        ((self.uvw[:, 1] / reach + 1) / 2).tofile(path / "vcoord.bin")
        ((self.uvw[:, 2] - low) / (high - low)).tofile(path / "wcoord.bin")
        values.real.tofile(path / "visibilities_real.bin")
        values.imag.tofile(path / "visibilities_img.bin")
        self.weights[:, 0, : None if newer else 1][..., order].tofile(path / "weights.bin")
        if newer:
            self.frequencies[0].astype(np.float32).tofile(path / "freq_file.bin")
        meta = [len(values), values.size, 5, 4, 1, 4.0, 8.0, 36, 0.0, reach, low, high]
        (path / "meta.txt").write_text("".join(f"{n}\n" for n in meta + [90, 5, 1.0] * newer))
        return path


def table(name, *columns):
    columns = [fits.Column(label, form, array=values) for label, form, values in columns]
    return fits.BinTableHDU.from_columns(columns, name=name)
