"""Input beyond the limits, and input that once broke a parser."""

import struct

import numpy as np
import pytest
from astropy.io import fits
from linear_systems import random_problem, solve
from observation import SCALE, SIZE, Observation
from pulsar_files import random_codes, sigproc_bytes, write_psrfits

END = b"END".ljust(80)


def with_cards(content, unit=0, **cards):
    """A FITS file with these cards set in one header, whatever they do to it."""
    content, start = bytearray(content), 0
    for _ in range(unit):
        start = content.index(b"XTENSION", start + 1)
    for key, value in cards.items():
        end = content.index(END, start)
        at = content.find(f"{key:8}=".encode(), start, end)
        if at < 0:
            at, content[end + 80 : end + 160] = end, END
        content[at : at + 80] = f"{key:8}= {value!r}".ljust(80).encode()
    return bytes(content)


@pytest.fixture
def uvfits(tmp_path):
    """Its source table is needed, and is the last unit."""
    path = Observation.random(rows=6).write_uvfits(tmp_path / "in", (0, 0), [1, 2] * 3)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("variable", "text", "saying"),
    [
        ("stations", "east,north,up\n" + "," * 65537, ["line 2", "64 KiB"]),
        ("stations", "\n" * 10_000_001, ["10000000 lines"]),
        ("model", "Format = Ra, Dec, I\n" + "," * 65537, ["line 2", "64 KiB"]),
    ],
    ids=["long line", "many lines", "long source"],
)
def test_limits_of_text(feedhorn, tmp_path, uvfits, variable, text, saying):
    (tmp_path / "list").write_text(text)
    words = ["simulate"] if variable == "stations" else ["image", "input=in", "niter=1"]
    feedhorn.refuses("run", *words, f"{variable}=list", saying=["list", *saying])


def test_limit_of_ricks_meta(feedhorn, tmp_path):
    folder = Observation.random(rows=6).write_rick(tmp_path / "in")
    (folder / "meta.txt").write_text("0" * (2**20 + 1))
    feedhorn.refuses("inspect", "in", saying=["meta.txt", "1 MiB"])


@pytest.mark.parametrize(
    ("unit", "cards", "saying"),
    [
        (0, {"NAXIS4": 2**19, "GCOUNT": 1}, "2^20 channels"),
        (1, {"NAXIS1": 0, "NAXIS2": 10**14, "TFIELDS": 0}, "2^20 rows"),
    ],
)
def test_limits_of_uvfits(feedhorn, tmp_path, uvfits, unit, cards, saying):
    with (tmp_path / "in").open("wb") as file:
        file.write(with_cards(uvfits, unit, **cards))
        file.truncate(2880 * 30000)
    feedhorn.refuses("run", "image", input="in", saying=saying)


@pytest.mark.parametrize(
    ("cards", "name"),
    [
        ({"NAXIS1": 420, "NAXIS2": 1, "TFORM2": "400A", "TDISP2": "A1"}, "x" * 60),
        ({"TDISP2": "A2000000000"}, "x" * 8),
        ({"TFORM2": "1PA"}, ""),
    ],
)
def test_a_source_name_is_read_by_its_stored_size(feedhorn, tmp_path, uvfits, cards, name):
    content = bytearray(with_cards(uvfits, 2, **cards))
    length = 400 if "NAXIS1" in cards else 8
    content[-2876 : -2876 + length] = b"x" * length
    (tmp_path / "in").write_bytes(content)
    feedhorn("run", "image", input="in", size=SIZE, scale=SCALE)
    assert feedhorn.header().get("OBJECT", "")[:60] == name


@pytest.mark.parametrize("columns", [1000, 2**32 + 1, 2**63 - 1])
def test_limit_of_columns_in_a_fits_table(feedhorn, tmp_path, uvfits, columns):
    write_psrfits(tmp_path / "search", random_codes((4, 1, 8)), 8, 1)
    for content in uvfits, (tmp_path / "search").read_bytes():
        (tmp_path / "in").write_bytes(with_cards(content, 1, TFIELDS=columns))
        feedhorn.refuses("inspect", "in", saying="999 columns")


@pytest.mark.parametrize("key", ["BITPIX", "NAXIS1", "NAXIS2", "TFIELDS"])
@pytest.mark.parametrize("value", [-1, 2**64, 1.5, "two"])
def test_a_fits_table_must_state_its_shape(feedhorn, tmp_path, uvfits, key, value):
    (tmp_path / "in").write_bytes(with_cards(uvfits, 1, **{key: value}))
    feedhorn.refuses("inspect", "in", saying=f"the {key} card of a table")


@pytest.mark.parametrize(
    "card",
    ["TTYPE1  = " + "x" * 70, "TTYPE1=" + "1" * 73, "TTYPE1  = (" + "x " * 34 + ")"],
    ids=["word", "early sign", "brackets"],
)
def test_limit_of_a_column_name_in_a_fits_table(feedhorn, tmp_path, uvfits, card):
    write_psrfits(tmp_path / "search", random_codes((4, 1, 8)), 8, 1)
    for content in uvfits, (tmp_path / "search").read_bytes():
        at = content.index(b"TTYPE1  =")
        (tmp_path / "in").write_bytes(content[:at] + card.encode() + content[at + 80 :])
        feedhorn.refuses("inspect", "in", saying="name of a column is too long")


def test_the_longest_column_name_is_read(feedhorn, tmp_path, uvfits):
    (tmp_path / "in").write_bytes(with_cards(uvfits, 2, TTYPE2="x" * 68))
    assert "uvfits" in feedhorn("inspect", "in").stdout.lower()


@pytest.mark.parametrize("cards", [{}, {"ZTILE1": 0}, {"ZNAXIS": "x" * 68}])
def test_tile_compressed_images_are_refused(feedhorn, tmp_path, cards):
    path = tmp_path / "in"
    fits.CompImageHDU(np.ones((8, 8), "f4")).writeto(path)
    path.write_bytes(with_cards(path.read_bytes(), 1, **cards))
    feedhorn.refuses("inspect", "in", saying="funpack")


def test_the_first_of_repeated_cards_counts(feedhorn, tmp_path):
    Observation.random(rows=10).write_uvfits(tmp_path / "in")
    run = {"input": "in", "size": SIZE, "scale": SCALE}
    feedhorn("run", "image", **run)
    image = (tmp_path / "sky-dirty.fits").read_bytes()
    repeated = with_cards(image, SPARE=-1e308).replace(b"SPARE   =", b"NAXIS1  =")
    (tmp_path / "mask.fits").write_bytes(repeated)
    feedhorn("run", "image", mask="mask.fits", niter=1, **run)
    (tmp_path / "mask.fits").write_bytes(with_cards(repeated, NAXIS=0))
    feedhorn.refuses("run", "image", mask="mask.fits", niter=1, saying="needs sides", **run)


@pytest.mark.parametrize("iteration", [-(2**40), 2**63 - 1])
def test_a_checkpoint_must_count_its_iterations_from_zero(feedhorn, tmp_path, iteration):
    solve(feedhorn, *random_problem(9, 3), checkpoint="state")
    with (tmp_path / "state").open("r+b") as file:
        file.seek(120)
        file.write(struct.pack("<q", iteration))
    # The header is judged before the checksum, which could be made to fit.
    files = {"matrix": "a.mtx", "rhs": "b.mtx", "resume": "state"}
    feedhorn.refuses("run", "lsqr", saying="cut short or damaged", **files)


def test_a_quantity_must_be_finite_in_its_si_unit(feedhorn):
    feedhorn.refuses("run", "simulate", frequency="1e308GHz", saying="too large")


def test_a_polyco_must_turn(feedhorn, tmp_path):
    (tmp_path / "in").write_bytes(sigproc_bytes(random_codes((64, 1, 8)) + 128))
    (tmp_path / "polyco").write_text("J 25-Feb-23 0 60000 0 0 0\n0.25 1e-300 gbt 60 1 1500\n0\n")
    feedhorn.refuses("run", "fold", input="in", polyco="polyco", saying=["polyco", "hardly turns"])
