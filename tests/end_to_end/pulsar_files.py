"""Writes and reads pulsar files with NumPy, apart from the product's own code."""

import struct

import numpy as np
from astropy.io import fits

DAY = 60000
K = 1 / 2.41e-4
TWO_BIT_LEVELS = np.array([-3.335875, -1, 1, 3.335875])


def packed(codes, bits, high_first):
    if bits >= 8:
        return codes.astype({8: "u1", 16: "<u2", 32: "<f4"}[bits]).tobytes()
    groups = (codes.astype(int) % 2**bits).reshape(-1, 8 // bits)
    shifts = np.arange(0, 8, bits)[:: -1 if high_first else 1]
    return (groups << shifts).sum(axis=1).astype("u1").tobytes()


def sigproc_bytes(codes, bits=8, **changes):
    """codes is [time, product, channel]."""

    def text(word):
        return struct.pack("<i", len(word)) + word.encode()

    fields = {"source_name": "TEST", "telescope_id": 6, "data_type": 1, "fch1": 1500.0}
    fields |= {"foff": -1.0, "nchans": codes.shape[2], "nbits": bits, "nifs": codes.shape[1]}
    fields |= {"tstart": float(DAY), "tsamp": 1e-3, **changes}
    header = text("HEADER_START")
    for key, value in fields.items():
        form = "<b" if key == "signed" else "<i" if isinstance(value, int) else "<d"
        header += text(key) + (text(value) if isinstance(value, str) else struct.pack(form, value))
    return header + text("HEADER_END") + packed(codes, bits, high_first=False)


def read_sigproc(path):
    """The header, and values as [time, product, channel]."""
    data, at, header = path.read_bytes(), 16, {}

    def take(form):
        nonlocal at
        at += struct.calcsize(form)
        return struct.unpack_from(form, data, at - struct.calcsize(form))[0]

    while (key := take(f"{take('<i')}s").decode()) != "HEADER_END":
        if key == "source_name":
            header[key] = take(f"{take('<i')}s").decode()
        elif key == "fchannel":
            header.setdefault(key, []).append(take("<d"))
        elif key.startswith("FREQUENCY_"):
            continue
        else:
            real = key.startswith(("src_", "f", "ts", "refdm"))
            header[key] = take("<d" if real else "<i")
    values = np.frombuffer(data, "u1" if header["nbits"] == 8 else "<f4", offset=at)
    return header, values.reshape(-1, header["nifs"], header["nchans"]).astype(float)


def write_psrfits(path, codes, bits, rows, *, slots=None, scales=None, weights=None, **changes):
    """codes is [time, product, channel]; slots are the rows' places in time."""
    samples, products, channels = len(codes) // rows, *codes.shape[1:]
    slots = np.arange(rows) if slots is None else np.array(slots)
    scales = np.ones((rows, channels)) if scales is None else scales.reshape(rows, -1)
    weights = np.ones((rows, channels)) if weights is None else weights
    data = codes if bits > 8 else np.frombuffer(packed(codes, bits, high_first=True), "u1")
    cells = {
        "OFFS_SUB": ("D", (slots + 0.5) * samples * 1e-3),
        "DAT_FREQ": ("D", np.tile(1500.0 - np.arange(channels), (rows, 1))),
        "DAT_WTS": ("E", weights),
        "DAT_OFFS": ("E", 3 * (scales - 1)),
        "DAT_SCL": ("E", scales),
        "DATA": ({16: "I", 32: "E"}.get(bits, "B"), data.reshape(rows, -1)),
    }
    table = fits.BinTableHDU.from_columns(
        [
            fits.Column(name, f"{a.size // rows}{form}", array=a)
            for name, (form, a) in cells.items()
        ],
        name="SUBINT",
    )
    table.header.update(NPOL=products, NCHAN=channels, NBITS=bits, NSBLK=samples, TBIN=1e-3)
    table.header.update(changes)
    primary = fits.PrimaryHDU()
    primary.header.update(FITSTYPE="PSRFITS", OBS_MODE="SEARCH", TELESCOP="GBT")
    primary.header.update(STT_IMJD=DAY, STT_SMJD=0, STT_OFFS=0.0)
    fits.HDUList([primary, table]).writeto(path, overwrite=True)


def guppi_blocks(codes, length, bits=8, overlap=0, width=1.0, **changes):
    """codes is [channel, time, polarisation, part]. Gives the bytes of each block."""
    channels, samples, sides, _ = codes.shape
    blocks = []
    for first in range(0, samples - length + 1, length - overlap):
        block = codes[:, first : first + length]
        if changes.get("PKTFMT") == "SIMPLE":
            block = block.swapaxes(0, 1)
        data = packed(block, bits, high_first=bits == 4)
        cards = {"TELESCOP": "GBT", "SRC_NAME": "TEST", "OBSFREQ": 400.0, "CHAN_BW": width}
        cards |= {"OBSBW": width * channels, "OBSNCHAN": channels, "NPOL": sides**2, "NBITS": bits}
        cards |= {"TBIN": 1e-6 / abs(width), "STT_IMJD": DAY, "STT_SMJD": 0, "OVERLAP": overlap}
        cards |= {"BLOCSIZE": len(data), "PKTSIZE": channels * sides * bits * 2}
        cards |= {"PKTIDX": first // 8, **changes}
        lines = [f"{key:<8}= {value!r}" for key, value in cards.items()] + ["END"]
        header = "".join(line.ljust(80) for line in lines).encode()
        blocks.append(header + bytes(-len(header) % 512 if cards.get("DIRECTIO") else 0) + data)
    return blocks


def dada_bytes(codes, bits=8, width=1.0, **changes):
    """codes is [channel, time, polarisation, part]."""
    channels, _, sides, parts = codes.shape
    keys = {"HDR_SIZE": 4096, "TELESCOPE": "GBT", "UTC_START": "2023-02-25-00:00:00", "FREQ": 400}
    keys |= {"BW": width * channels, "TSAMP": parts / 2 / abs(width), "NBIT": bits, "NDIM": parts}
    keys |= {"NPOL": sides, "NCHAN": channels, **changes}
    header = "".join(f"{key} {value}  # comment\n" for key, value in keys.items()).encode()
    return header.ljust(keys["HDR_SIZE"], b"\0") + packed(codes.swapaxes(0, 1), bits, bits == 2)


def put(program, name, data):
    """Writes bytes, or a list of them, into the program's folder."""
    (program.folder / name).write_bytes(data if isinstance(data, bytes) else b"".join(data))
    return name


def products_of(codes):
    """Of voltages in rising channels, as a written filterbank has them."""
    return coherency(codes @ [1, 1j])[..., ::-1]


def random_codes(shape, bits=8, seed=1):
    return np.random.default_rng(seed).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)


def coherency(voltages):
    """From complex [channel, time, polarisation] to [time, product, channel]."""
    a, b = voltages[..., 0].T, voltages[..., -1].T
    aa, bb, ab = (a.conj() * a).real, (b.conj() * b).real, a.conj() * b
    return np.stack([aa, bb, ab.real, ab.imag] if voltages.shape[-1] == 2 else [aa], axis=1)


def plasma(offsets, centre, dm, sideband):
    """The response at these baseband frequencies, in MHz."""
    sky = sideband * offsets
    return np.exp(2j * np.pi * sideband * 1e6 * K * dm * sky**2 / (centre**2 * (centre + sky)))


def pulsar_voltages(channels, samples, width, dm, period, phase, duty, peak=2.0):
    """Complex [channel, time, polarisation] around 400 MHz, with Q = 0.6 I and V = 0.8 I."""
    rng = np.random.default_rng(5)
    times = (np.arange(samples) + 0.5) * 1e-6 / abs(width)
    voltages = rng.standard_normal((channels, samples, 2, 2)) @ [1, 1j]
    for channel, centre in enumerate(400 + width * (np.arange(channels) - (channels - 1) / 2)):
        turns = (times - K * dm * (centre**-2 - 400.0**-2)) / period - phase
        power = 2 * peak * np.exp(-4 * np.log(2) * ((turns - np.rint(turns)) / duty) ** 2)
        pulses = np.sqrt(power) * (rng.standard_normal((samples, 2)) @ [1, 1j])
        response = plasma(np.fft.fftfreq(samples) * abs(width), centre, dm, np.sign(width))
        pulses = np.fft.ifft(np.fft.fft(pulses) * response)
        voltages[channel] += pulses[:, None] * [np.sqrt(0.8), 1j * np.sqrt(0.2)]
    return voltages


def as_codes(voltages, gain=12):
    return (
        np.rint(gain * np.stack([voltages.real, voltages.imag], axis=-1))
        .clip(-127, 127)
        .astype(int)
    )


class Archive:
    def __init__(self, path):
        with fits.open(path, memmap=False) as units:
            self.primary, self.header = units[0].header, units["SUBINT"].header
            self.rows, self.polyco = units["SUBINT"].data, units["POLYCO"].data
        shape = (len(self.rows), self.header["NPOL"], self.header["NCHAN"], -1)
        self.steps = self.rows["DAT_SCL"].reshape(shape).astype(float)
        self.profiles = self.rows["DATA"].reshape(shape) * self.steps
        self.profiles += self.rows["DAT_OFFS"].reshape(shape)
        self.weights = self.rows["DAT_WTS"].reshape(len(self.rows), -1)
        self.frequencies = self.rows["DAT_FREQ"].reshape(len(self.rows), -1)[0]

    def pulse(self, period):
        """Dedispersed and summed: the height over the noise, the phase, and Q, U and V over I."""
        assert self.header["POL_TYPE"] == "AABBCRCI"
        profiles = np.average(self.profiles, axis=0, weights=self.weights[:, 0])
        turns = K * self.header["DM"] * (self.frequencies**-2.0 - self.primary["OBSFREQ"] ** -2)
        spectra = np.fft.rfft(profiles)
        spectra *= np.exp(2j * np.pi * np.outer(turns / period, np.arange(spectra.shape[-1])))
        aa, bb, cr, ci = np.fft.irfft(spectra.sum(axis=1))
        stokes = np.array([aa + bb, aa - bb, 2 * cr, 2 * ci])
        noise = np.median(stokes, axis=1, keepdims=True)
        stokes -= noise
        on = stokes[:, stokes[0] > stokes[0].max() / 3].sum(axis=1)
        phase = (stokes[0].argmax() + 0.5) / len(aa)
        return stokes[0].max() / noise[0, 0], phase, on[1:] / on[0]


def filterbank_of(program, path, *stages, **reader):
    """Runs the stages between a reader and a writer. Gives the report, header and values."""
    writer = {"plugin": "write-filterbank", "path": "out.fil"}
    report = program.run(
        program.recipe({"plugin": "read-samples", "path": path, **reader}, *stages, writer)
    )
    return report, *read_sigproc(program.folder / "out.fil")
