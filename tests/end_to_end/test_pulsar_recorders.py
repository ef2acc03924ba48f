"""Files as particular recorders write them give the values that were recorded."""

import json
import struct
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from pulsar_files import (
    DAY,
    TWO_BIT_LEVELS,
    dada_bytes,
    filterbank_of,
    guppi_blocks,
    packed,
    products_of,
    put,
    random_codes,
    read_sigproc,
    sigproc_bytes,
    write_psrfits,
)

DETECT = {"plugin": "detect", "products": "coherency"}
VOLTAGES = random_codes((3, 1024, 2, 2))


def noise(means, sigma=6, samples=240, channels=16):
    """[time, product, channel], with one mean for each product."""
    shape = (samples, len(means), channels)
    values = np.random.default_rng(4).normal(np.array(means)[:, None], sigma, shape)
    return np.rint(values).astype(int)


def summary(program, name):
    return json.loads(program("inspect", name, "--json").stdout)


@pytest.mark.parametrize(
    ("backend", "products", "means"),
    [
        ("GUPPI", "AABBCRCI", [150, 130, 0, 2]),
        ("other", "AABBCRCI", [150, 130, 0, 2]),
        ("other", "IQUV", [150, -50, 0, 2]),
        ("other", "AABBCRCI", [150, 0, 0, 2]),
        ("PUPPI", "AABBCRCI", [150, 130, -50, 40]),
        ("GUPPI", "IQUV", [150, 128, 128, 128]),
        ("other", "AABBCRCI", [150, 130, 200, 200]),
    ],
)
def test_products_of_psrfits_are_signed_where_they_were_written_so(
    on_device, backend, products, means
):
    codes = noise(means)
    scales = np.random.default_rng(2).uniform(1, 2, (3, 4, 16))
    keys = {"BACKEND": backend, "POL_TYPE": products}
    write_psrfits(on_device.folder / "a.sf", codes, 8, 3, scales=scales, **keys)
    found = filterbank_of(on_device, "a.sf", {"plugin": "unpack"}, chunk=50)[2]
    scales = scales.repeat(80, axis=0)
    assert_allclose(found, codes * scales + 3 * (scales - 1), atol=1e-4)


def test_saturated_spikes_do_not_make_products_signed(feedhorn):
    codes = noise([30, 30, 30, 30], sigma=4)
    codes[::100] = 255
    write_psrfits(feedhorn.folder / "a.sf", codes, 8, 3)
    assert_array_equal(filterbank_of(feedhorn, "a.sf")[2], codes)


def test_signed_products_in_a_filterbank_unless_the_user_names_the_coding(feedhorn):
    codes = noise([150, 0, 0, 0])
    name = put(feedhorn, "a.fil", sigproc_bytes(codes))
    assert_array_equal(filterbank_of(feedhorn, name, encoding="unsigned")[2], codes % 256)
    assert_array_equal(filterbank_of(feedhorn, name)[2], codes)
    assert summary(feedhorn, name)["products"] == summary(feedhorn, "out.fil")["products"] == "IQUV"


def test_rows_keep_their_time_after_a_gap_that_is_no_whole_row(feedhorn):
    codes = noise([100])
    write_psrfits(feedhorn.folder / "a.sf", codes, 8, 3, slots=[0, 1.002, 3.25])
    found = filterbank_of(feedhorn, "a.sf")[2]
    assert_array_equal(np.delete(found, slice(160, 260), axis=0), codes)


def test_two_bit_guppi_after_a_first_block_of_eight(feedhorn):
    values = np.rint(np.random.default_rng(6).normal(0, 20, VOLTAGES.shape)).astype(int)
    first = values[:, :256]
    scaled = (values - first.mean(1, keepdims=True)) / first.std(1, keepdims=True)
    codes = 3 - np.digitize(scaled, [-0.9816, 0, 0.9816], right=True)
    keys = {"PKTFMT": "1SFA", "PKTSIZE": 96, "NBITSREQ": 2}
    blocks = guppi_blocks(values, 256, **keys)[:1] + guppi_blocks(codes, 256, 2, **keys)[1:]
    for parts in [blocks], [blocks[:1], blocks[1:2], blocks[2:]]:
        names = [put(feedhorn, f"{i}.raw", part) for i, part in enumerate(parts)]
        report, _, found = filterbank_of(feedhorn, names, DETECT, chunk=100)
        assert_allclose(found, products_of(-TWO_BIT_LEVELS[codes]), atol=1e-5)
        assert not report["warnings"]


def test_offset_codes_in_guppi(feedhorn):
    values = np.random.default_rng(6).normal(0, 2.5, (1, 1024, 2, 2))
    codes = np.floor(values).clip(-8, 7).astype(int)
    for bits, stored in (4, codes[..., ::-1] + 8), (8, codes + 128):
        name = put(feedhorn, "a", guppi_blocks(stored, 256, bits, PKTFMT="VDIF"))
        assert_array_equal(filterbank_of(feedhorn, name, DETECT)[2], products_of(codes + 0.5))


def test_stt_is_the_time_of_pktstart(feedhorn):
    first = 10**11
    blocks = [
        guppi_blocks(VOLTAGES, 256, PKTFMT="SPEAD", PKTSTART=first, PKTIDX=first + 32 * i)[i]
        for i in range(4)
    ]
    for skipped in 0, 2:
        start = summary(feedhorn, put(feedhorn, "a", blocks[skipped:]))["start_mjd"]
        assert start.startswith(str(DAY))
        assert float(start[5:]) * 86400 == pytest.approx(skipped * 256e-6, abs=1e-10)


@pytest.mark.parametrize("counted", [0, 4096])
def test_dada_frames_are_joined(feedhorn, counted):
    frames = [
        dada_bytes(VOLTAGES[:, i : i + 256], OBS_OFFSET=12 * i, FILE_SIZE=12 * 256 + counted)
        for i in range(0, 1024, 256)
    ]
    report, _, found = filterbank_of(feedhorn, put(feedhorn, "a", frames), DETECT, chunk=100)
    assert_array_equal(found, products_of(VOLTAGES))
    assert not report["warnings"]
    found = filterbank_of(feedhorn, put(feedhorn, "a", frames[::3]), DETECT)[2]
    assert_array_equal(found[768:], products_of(VOLTAGES)[768:])

    writer = {"plugin": "write-filterbank", "path": "piped.fil"}
    recipe = feedhorn.recipe({"plugin": "read-samples", "path": "-"}, DETECT, writer)
    command = feedhorn.command("run", recipe)
    subprocess.run(command, input=b"".join(frames), cwd=feedhorn.folder, check=True)
    assert_array_equal(read_sigproc(feedhorn.folder / "piped.fil")[1], products_of(VOLTAGES))


def in_heaps(codes, length, bits, **keys):
    channels, samples, sides, parts = codes.shape
    heaps = codes.reshape(channels, samples // length, length, sides, parts)
    return dada_bytes(codes, bits, **keys)[:4096] + packed(heaps.transpose(1, 3, 0, 2, 4), bits, 0)


def test_dada_heaps(feedhorn, plugin_listing):
    swapped = VOLTAGES[:, np.arange(1024) ^ 1]
    wide = random_codes((1, 4096, 2, 2), 12)
    lost = wide + 2**15
    lost[0, 5, 0], wide[0, 5, 0] = 0, 0
    for data, values in [
        (in_heaps(VOLTAGES, 256, 8, INSTRUMENT="MKBF"), VOLTAGES),
        (in_heaps(swapped, 256, 8, INSTRUMENT="MKBFRo"), VOLTAGES),
        (in_heaps(lost, 2048, 16, INSTRUMENT="Medusa"), wide),
    ]:
        report, _, found = filterbank_of(feedhorn, put(feedhorn, "a", data), DETECT, chunk=100)
        assert_array_equal(found, products_of(values))
        assert not report["warnings"]

    data = in_heaps(VOLTAGES, 256, 8, INSTRUMENT="MKBF", OBS_OFFSET=1000)
    program = feedhorn.on_ranks(2) if "mpi" in plugin_listing else feedhorn
    name = put(feedhorn, "a", data[:4096] + data[5096:])
    assert_array_equal(filterbank_of(program, name, DETECT)[2], products_of(VOLTAGES)[256:])


def test_real_dada_voltages_of_caspsr_and_edd(feedhorn):
    codes = random_codes((1, 1 << 14, 2, 1))
    stages = {"plugin": "dedisp", "dm": 0, "channels": 4}, DETECT
    wanted = filterbank_of(feedhorn, put(feedhorn, "a", dada_bytes(codes)), *stages)[2]
    for data in [
        in_heaps(codes, 4, 8, INSTRUMENT="CASPSR"),
        dada_bytes(codes, INSTRUMENT="EDD", ORDER="FTP", FILE_SIZE=4096 + codes.size),
    ]:
        report, _, found = filterbank_of(feedhorn, put(feedhorn, "a", data), *stages)
        assert_array_equal(found, wanted)
        assert not report["warnings"]


@pytest.mark.parametrize(
    ("state", "sides", "bits", "means", "products"),
    [
        ("Intensity", 1, 32, [1000], "AA+BB"),
        ("Intensity", 1, 8, [128], "AA+BB"),
        ("Intensity", 1, 8, [0], "AA+BB"),
        ("unset", 1, 8, [200], "AA+BB"),
        ("PPQQ", 2, 16, [40000, 90], "AABB"),
        ("Coherence", 4, 8, [150, 130, 0, 0], "AABBCRCI"),
        ("Coherence", 2, 16, [150, 130, 0, 0], "AABBCRCI"),
        ("Stokes", 1, 32, [150, 0, 0, 0], "IQUV"),
    ],
)
def test_detected_dada(feedhorn, state, sides, bits, means, products):
    values = noise(means)
    codes = values.transpose(2, 0, 1).reshape(16, 240, sides, -1)
    data = dada_bytes(codes, bits, -1.0, INSTRUMENT="dspsr", STATE=state, TSAMP=64)
    _, header, found = filterbank_of(feedhorn, put(feedhorn, "a", data), chunk=70)
    assert_array_equal(found, values)
    assert (header["tsamp"], header["fch1"]) == pytest.approx((64e-6, 407.5), rel=1e-12)
    assert summary(feedhorn, "a")["products"] == products


def test_six_decimals_of_tsamp_are_made_exact(feedhorn):
    data = dada_bytes(VOLTAGES[:1, :, :, :1], width=856.0, FREQ=1284, TSAMP="0.000584")
    found = summary(feedhorn, put(feedhorn, "a", data))
    assert found["sample_time_s"] == pytest.approx(1 / 1712e6, rel=1e-14, abs=0)


def test_unknown_and_wide_keys_of_sigproc(feedhorn):
    codes = noise([100])
    data = sigproc_bytes(codes, scan=3, note="other", gain=1.5, nsamples=240, signed=0, beam=2)
    wide = b"nsamples" + struct.pack("<q", 240)
    data = data.replace(wide[:-4], wide).replace(b"signed\0", b"signed\0\0\0\0")
    report, header, found = filterbank_of(feedhorn, put(feedhorn, "a", data))
    assert_array_equal(found, codes)
    assert header["tsamp"] == 1e-3
    assert ["'scan'" in report["warnings"][0], "'beam'" in report["warnings"][1]] == [True, True]


def test_spliced_bands_keep_their_frequencies(feedhorn):
    codes = noise([100])
    frequencies = np.r_[1300.0 - np.arange(6), 1500.0 - np.arange(10)]
    write_psrfits(feedhorn.folder / "a.sf", codes, 8, 3)
    with fits.open(feedhorn.folder / "a.sf", mode="update") as file:
        file["SUBINT"].data["DAT_FREQ"][:] = frequencies
    order = np.argsort(-frequencies)
    for name in "a.sf", "a.fil":
        _, header, found = filterbank_of(feedhorn, name)
        assert (header["fchannel"], header["foff"]) == (list(frequencies[order]), -1)
        assert "fch1" not in header
        assert_array_equal(found, codes[..., order])
        (feedhorn.folder / "out.fil").rename(feedhorn.folder / "a.fil")
    stages = {"plugin": "read-samples", "path": "a.fil"}, {"plugin": "downsample", "frequency": 4}
    recipe = feedhorn.recipe(*stages, {"plugin": "write-filterbank", "path": "b.fil"})
    feedhorn.refuses("run", recipe, saying="across a gap")
