"""Dedispersion, detection and folding, against plain NumPy in double precision."""

import json
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from driver import results
from folded_pulses import fold
from numpy.testing import assert_allclose, assert_array_equal
from pulsar_files import (
    DAY,
    Archive,
    as_codes,
    coherency,
    dada_bytes,
    filterbank_of,
    guppi_blocks,
    plasma,
    pulsar_voltages,
    random_codes,
    read_sigproc,
    sigproc_bytes,
    write_psrfits,
)

DETECT = {"plugin": "detect", "products": "coherency"}
PULSAR = {"dm": 10, "period": 0.005}
POLYCO = """J0000+0000 25-Feb-23 0.00 60000.00000000000 10.000000 -0.302 -7.245
 123456789012.250000 199.990000000000 gbt 60 3 400.000
 +0.00000000000000000D+00 6.00000000000000000D-01 1.0e2
"""


def overlap_save(values, width, dm, split, length, head, tail):
    """From [channel, time, polarisation] to the same with finer channels."""
    real = np.isrealobj(values)
    ratio, channels = split * (2 if real else 1), len(values)
    count = values.shape[1] // ratio - head - tail
    values = np.pad(values, ((0, 0), (0, length * ratio), (0, 0)))
    outputs = channels * split
    centres = 400 + width / split * (np.arange(outputs) - (outputs - 1) / 2)
    offsets = np.fft.fftfreq(length) * abs(width) / split
    undo = plasma(offsets, centres[:, None], dm, np.sign(width)).conj()[..., None]
    blocks = []
    for first in range(0, count, length - head - tail):
        spectra = np.fft.fft(values[:, first * ratio : (first + length) * ratio], axis=1)
        rising = spectra[:, : length * split] / np.sqrt(2) if real else np.fft.fftshift(spectra, 1)
        parts = np.fft.ifftshift(rising.reshape(outputs, length, -1), 1)
        blocks.append(np.fft.ifft(parts * undo, axis=1)[:, head : length - tail] / split)
    return np.concatenate(blocks, axis=1)[:, :count]


def folded(values, turns, bins):
    """From [time, product, channel] to means [product, channel, bin]."""
    index = np.floor(turns * bins).astype(int) % bins
    sums = np.zeros((bins, *values.shape[1:]))
    np.add.at(sums, index, values)
    return sums.transpose(1, 2, 0) / np.bincount(index, minlength=bins)


def assert_profiles(archive, row, wanted):
    assert (
        abs(archive.profiles[row] - wanted) <= archive.steps[row] + 3e-6 * abs(wanted).max()
    ).all()


@pytest.mark.parametrize(
    ("parts", "sides", "width", "split", "length"),
    [
        (2, 2, 1.0, 1, 2048),
        (2, 2, -1.0, 1, 16384),
        (2, 1, 1.0, 1, 65536),
        (2, 2, -1.0, 3, 512),
        (2, 2, 1.0, 8, None),
        (1, 2, 1.0, 1, 4096),
        (1, 1, -1.0, 4, 256),
    ],
)
def test_coherent_dedispersion_is_overlap_save(on_device, parts, sides, width, split, length):
    codes = random_codes((3, 40000, sides, parts))
    (on_device.folder / "a").write_bytes(dada_bytes(codes, width=width))
    dedisp = {"plugin": "dedisp", "dm": 7, "channels": 3 * split, "fft_length": length}
    detect = DETECT if sides == 2 else {"plugin": "detect"}
    report, header, found = filterbank_of(on_device, "a", dedisp, detect, chunk=7001)
    plan = results(report, "dedisp")
    values = codes @ [1, 1j] if parts == 2 else codes[..., 0]
    wanted = coherency(overlap_save(values, width, 7, split, plan["fft_length"], *plan["overlap"]))
    assert_allclose(found, wanted[..., :: -int(width)], atol=3e-6 * wanted.max())
    # An output sample keeps the middle of its first input sample, which lasts 1 or 0.5 us.
    edge = (plan["overlap"][0] - 0.5) * split + parts / 4
    assert (header["tstart"] - DAY) * 86400e6 == pytest.approx(edge, abs=0.7)
    assert header["fch1"] == pytest.approx(401.5 - 0.5 / split)
    assert report["backends"]["fft"]["calls"] > 0


@pytest.mark.parametrize(("width", "channels"), [(1.0, 2), (-1.0, 2), (-1.0, 8)])
def test_the_pulse_is_restored_whatever_the_chunks(on_device, width, channels):
    codes = as_codes(pulsar_voltages(2, 1 << 18, width, phase=0.25, duty=0.03, **PULSAR))
    (on_device.folder / "a").write_bytes(
        b"".join(guppi_blocks(codes, 1 << 15, overlap=256, width=width))
    )
    _, archive = fold(on_device, input="a", nbin=256, nchan=channels, **PULSAR)
    height, phase, fractions = archive.pulse(0.005)
    assert height == pytest.approx(2, rel=0.1)
    assert phase == pytest.approx(0.25, abs=0.01)
    assert_allclose(fractions, [0.6, 0, 0.8], atol=0.02)
    assert archive.header["CHAN_BW"] == width * 2 / channels
    _, other = fold(on_device, input="a", nbin=256, nchan=channels, chunk=1237, **PULSAR)
    assert_profiles(other, 0, archive.profiles[0])


@pytest.mark.parametrize(("period", "bins"), [(0.0003127, 100), (0.0020011, 16), (0.0000311, 64)])
def test_voltages_fold_as_their_products_do(on_device, period, bins):
    codes = random_codes((1, 30000, 2, 2))
    (on_device.folder / "a").write_bytes(dada_bytes(codes, BASIS="Circular"))
    times = (np.arange(30000) + 0.5) * 1e-6 + 864e-10
    wanted = folded(coherency(codes @ [1, 1j]), times / period, bins)
    aa, bb, cr, ci = wanted
    stage = {"plugin": "fold", "period": period, "nbin": bins, "epoch": "59999.999999999999"}
    reader, writer = (
        {"plugin": "read-samples", "path": "a"},
        {"plugin": "write-archive", "path": "a.ar"},
    )
    for stages, values in [
        ([stage], wanted),
        (
            [{"plugin": "unpack"}, {"plugin": "detect", "products": "stokes"}, stage],
            [aa + bb, 2 * cr, 2 * ci, aa - bb],
        ),
        ([{"plugin": "detect", "products": "stokes"}, stage | {"products": "coherency"}], wanted),
    ]:
        on_device.run(on_device.recipe(reader, *stages, writer), "--threads", 3)
        assert_profiles(Archive(on_device.folder / "a.ar"), 0, np.array(values))


def test_spectra_fold_with_acceleration_weights_and_gaps(on_device):
    codes = random_codes((4000, 2, 24), 4) + 8
    weights = np.ones((8, 24))
    weights[:, 3], weights[1, 5] = 0, 0
    slots = np.array([0, 1, 2, 3, 4, 8, 9, 10])
    write_psrfits(on_device.folder / "a.sf", codes, 4, 8, slots=slots, weights=weights)
    period, accel = 0.03371234, 9e4
    report, archive = fold(
        on_device,
        input="a.sf",
        period=period,
        accel=accel,
        epoch="middle",
        dm=3,
        nbin=16,
        subint="1s",
        products="intensity",
        chunk=333,
    )
    times = (slots[:, None] * 0.5 + (np.arange(500) + 0.5) * 1e-3).ravel()

    def turns(time):
        return (time - 2.75 - accel * (time - 2.75) ** 2 / (2 * 299792458)) / period

    intensity = codes.sum(axis=1, keepdims=True)
    assert_allclose(archive.rows["TSUBINT"], [1, 1, 0.5, 1, 0.5])
    for row, second in enumerate([0, 1, 2, 4, 5]):
        inside = np.floor(times + 1e-9) == second
        wanted = folded(intensity[inside], turns(times[inside]) + 1e-9, 16)
        wanted[:, 3] = 0
        if row == 0:
            wanted[:, 5] = folded(intensity[:500], turns(times[:500]), 16)[:, 5]
        assert_profiles(archive, row, wanted)
        assert archive.rows["OFFS_SUB"][row] == pytest.approx(
            times[inside].mean(), abs=period / 1.99
        )
    assert_allclose(archive.weights[:, 0], archive.rows["TSUBINT"])
    assert_array_equal(archive.weights[0, 3:6], [0, 1, 0.5])
    at_epochs = turns(archive.rows["OFFS_SUB"])
    assert_allclose(at_epochs, np.rint(at_epochs), atol=1e-8)
    assert results(report, "fold")["samples"] == 4000


def test_lost_blocks_leave_the_pulse_as_it_was(on_device):
    codes = as_codes(pulsar_voltages(2, 1 << 18, 1.0, phase=0.25, duty=0.03, **PULSAR))
    blocks = guppi_blocks(codes, 1 << 14)
    del blocks[9:12], blocks[3]
    (on_device.folder / "a").write_bytes(b"".join(blocks))
    report, archive = fold(on_device, input="a", nbin=128, **PULSAR)
    height, phase, _ = archive.pulse(0.005)
    assert (height, phase) == (pytest.approx(2, rel=0.1), pytest.approx(0.25, abs=0.01))
    assert archive.profiles[0, 0].min() > 0.9 * 2 * 12**2
    overlap = sum(results(report, "dedisp")["overlap"])
    assert results(report, "fold")["samples"] == 12 * (1 << 14) - 3 * overlap


def test_a_polyco_gives_phase_dm_and_epochs(feedhorn):
    codes = random_codes((20000, 1, 8)) + 128
    (feedhorn.folder / "a").write_bytes(sigproc_bytes(codes, tsamp=1.0001e-4))
    (feedhorn.folder / "polyco.dat").write_text(POLYCO)
    _, archive = fold(feedhorn, input="a", polyco="polyco.dat", nbin=8, subint="1000s")

    def turns(time):
        return 0.25 + 200 * time + 100 * (time / 60) ** 2

    assert_profiles(archive, 0, folded(codes, turns((np.arange(20000) + 0.5) * 1.0001e-4), 8))
    assert archive.header["DM"] == 10
    epoch, block = archive.rows["OFFS_SUB"][0], archive.polyco[0]
    assert turns(epoch) == pytest.approx(round(turns(epoch)), abs=1e-8)
    minutes = (Fraction(epoch) - (Fraction(block["REF_MJD"]) - DAY) * 86400) / 60
    stored = Fraction(block["REF_PHS"]) + 60 * minutes * Fraction(block["REF_F0"])
    stored += sum(Fraction(c) * minutes**k for k, c in enumerate(block["COEFF"]))
    assert float(stored - 123456789012) == pytest.approx(turns(epoch), abs=1e-8)


def test_downsampling_and_bytes(on_device):
    codes = random_codes((5000, 2, 12)) + 128
    (on_device.folder / "a").write_bytes(sigproc_bytes(codes, foff=1.0))
    stages = [
        {"plugin": "read-samples", "path": "a", "chunk": 5},
        {"plugin": "downsample", "time": 7, "frequency": 3},
    ]
    writers = [
        {
            "id": f"w{bits}",
            "plugin": "write-filterbank",
            "from": "downsample",
            "path": f"{bits}.fil",
            "bits": bits,
        }
        for bits in (8, 32)
    ]
    on_device.run(on_device.recipe(*stages, *writers))
    header, found = read_sigproc(on_device.folder / "32.fil")
    wanted = codes[:4998].reshape(714, 7, 2, 4, 3).mean(axis=(1, 4))[..., ::-1]
    assert_allclose(found, wanted, rtol=1e-6)
    assert (header["fch1"], header["foff"], header["tsamp"]) == (1510, -3, pytest.approx(7e-3))
    assert header["tstart"] == DAY
    scaled = 128 + 16 * (wanted - wanted.mean(axis=0)) / wanted.std(axis=0)
    assert_allclose(read_sigproc(on_device.folder / "8.fil")[1], scaled, atol=0.501)


@pytest.mark.parametrize("name", ["guppi", "dada", "psrfits"])
def test_ranks_share_out_the_channels(on_device, plugin_listing, name):
    if "shm-ring" not in plugin_listing or not shutil.which("mpirun"):
        pytest.skip("built without MPI")
    path = on_device.folder / "a"
    if name == "guppi":
        path.write_bytes(b"".join(guppi_blocks(random_codes((4, 40000, 2, 2)), 8000)))
    elif name == "dada":  # fewer channels than ranks
        path.write_bytes(dada_bytes(random_codes((2, 40000, 2, 2))))
    else:
        write_psrfits(path, random_codes((2000, 4, 20), 2) + 2, 2, 4, scales=np.arange(1, 81.0))
    variables = {
        "input": "a",
        "dm": 5,
        "period": 0.0101,
        "nbin": 8,
        "subint": "15ms" if name != "psrfits" else "1s",
    }
    _, alone = fold(on_device, **variables)
    _, shared = fold(on_device.on_ranks(3), **variables)
    assert_array_equal(shared.weights, alone.weights)
    for row, profiles in enumerate(alone.profiles):
        assert_profiles(shared, row, profiles)
    stages = [{"plugin": "downsample", "time": 3}]
    stages = stages if name == "psrfits" else [DETECT, *stages]
    assert_allclose(
        filterbank_of(on_device.on_ranks(3), "a", *stages)[2],
        filterbank_of(on_device, "a", *stages)[2],
        rtol=1e-6,
    )


def test_memory_does_not_grow_with_a_pipe(feedhorn):
    block = guppi_blocks(random_codes((2, 1 << 17, 2, 2)), 1 << 17, PKTSIZE=0)[0]
    command = feedhorn.command(
        "run",
        "fold",
        "--report",
        "r.json",
        "--threads",
        1,
        "--use",
        "device=cpu",
        input="-",
        **PULSAR,
    )

    def peak(blocks):
        subprocess.run(command, input=block * blocks, cwd=feedhorn.folder, check=True)
        return json.loads((feedhorn.folder / "r.json").read_text())["peak_memory"][
            "host_buffer_bytes"
        ]

    assert peak(64) <= peak(16) + 3 * len(block)


def test_the_page_and_the_report(feedhorn):
    codes = as_codes(pulsar_voltages(2, 1 << 17, 1.0, phase=0.6, duty=0.03, **PULSAR))
    (feedhorn.folder / "a").write_bytes(dada_bytes(codes, SOURCE="<b>'J1"))
    report, archive = fold(feedhorn, input="a", nbin=128, **PULSAR)
    page = (feedhorn.folder / "folded.html").read_text()
    for words in (
        "Linear polarisation",
        "Phase against frequency",
        "Phase against time",
    ):
        assert words in page
    assert "J1" in page and "<b>'" not in page
    assert archive.primary["SRC_NAME"] == "<b>'J1"
    assert results(report, "plot-profiles")["peak_phase"] == pytest.approx(0.6, abs=0.01)
    assert results(report, "fold")["real_time_factor"] > 0


def test_values_that_are_not_finite_get_no_weight(on_device):
    values = random_codes((500, 1, 4)).astype(float)
    values[7], values[:, 0, 2] = np.inf, np.nan
    (on_device.folder / "a").write_bytes(sigproc_bytes(values, 32))
    report, archive = fold(on_device, input="a", period=0.0171, dm=0)
    assert_array_equal(archive.weights[0], [1, 1, 0, 1])
    assert np.isfinite(archive.profiles).all()
    assert "not finite" in report["warnings"][0]
    (on_device.folder / "a").write_bytes(sigproc_bytes(values * np.nan, 32))
    on_device.refuses("run", "fold", input="a", period=0.0171, dm=0, saying="all of its channels")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"dm": 0}, "one of period, polyco and par"),
        ({"period": 1, "polyco": "good"}, "one of period, polyco and par"),
        ({"polyco": "good", "accel": 3}, "go with period"),
        ({"period": 1}, "no DM is known"),
        ({"polyco": "late"}, "late: no polyco covers MJD 60000.0"),
        ({"polyco": "cut"}, "cut: line 2"),
        ({"polyco": "none"}, "none: No such file"),
        ({"par": "good", "dm": 0}, "needs the program tempo2"),
        ({"period": 1, "dm": 0, "epoch": "noon"}, "'noon'"),
        ({"period": 1e-6, "dm": 0}, "less than two samples"),
        ({"period": 1, "dm": 900}, "too short"),
        ({"period": 1, "dm": 9, "fft_length": 512}, "fft_length must be"),
        ({"period": 1, "dm": 0, "nchan": 3}, "cannot be split into 3"),
        ({"period": 1, "dm": 0, "products": "stokes"}, "too little"),
    ],
)
def test_bad_requests_are_refused(feedhorn, variables, cause):
    (feedhorn.folder / "a").write_bytes(dada_bytes(random_codes((2, 9000, 1, 2))))
    (feedhorn.folder / "good").write_text(POLYCO)
    (feedhorn.folder / "late").write_text(POLYCO.replace("60000.0", "60000.1"))
    (feedhorn.folder / "cut").write_text(POLYCO[: POLYCO.index(" +0")])
    feedhorn.environment["PATH"] = str(feedhorn.folder)
    feedhorn.refuses("run", "fold", input="a", saying=cause, **variables)
