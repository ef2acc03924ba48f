"""Every reader gives the samples that the conventions say, and refuses damaged files."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from driver import image_results
from observation import CIRCULAR, LINEAR, SCALE, SIZE, Observation, relative_error

EXACT = {"size": SIZE, "scale": SCALE, "weight": "natural", "epsilon": 1e-10}


@pytest.fixture(params=["uvfits", "ms"])
def write(request, tmp_path):
    def writer(observation, name="data"):
        if request.param == "uvfits":
            return observation.write_uvfits(tmp_path / f"{name}.uvfits")
        return observation.write_ms(request.getfixturevalue("casacore"), tmp_path / f"{name}.ms")

    return writer


def assert_images(feedhorn, samples, *words, **variables):
    report = feedhorn.run("image", *words, **EXACT, **variables)
    assert image_results(report)["samples"] == len(samples.values)
    assert image_results(report)["sum_of_weights"] == pytest.approx(samples.weights.sum())
    assert relative_error(feedhorn.pixels(), samples.image()) < 1e-10


@pytest.mark.parametrize("correlations", [LINEAR, CIRCULAR])
def test_all_stokes_parameters(on_device, write, correlations):
    observation = Observation.random(correlations=correlations)
    on_device("run", "image", input=write(observation), stokes="IQ,u,V", **EXACT)
    for code, stokes in enumerate("IQUV", 1):
        name = f"sky-{stokes}-dirty.fits"
        assert relative_error(on_device.pixels(name), observation.samples(stokes).image()) < 1e-10
        assert on_device.header(name)["CRVAL4"] == code


def test_one_hand_stands_for_stokes_i(feedhorn, write):
    observation = Observation.random(correlations=CIRCULAR)
    path = write(observation)
    for array in (observation.values, observation.weights, observation.flags):
        array[..., 0] = array[..., 1]
    observation.weights /= 4
    assert_images(feedhorn, observation.samples(), input=path, stokes="LL")
    assert feedhorn.header()["CRVAL4"] == 1
    feedhorn.refuses("run", "image", input=path, stokes="XX", saying="do not give Stokes XX")


def test_windows_and_channels(feedhorn, write):
    observation = Observation.random()
    samples = observation.samples("Q", windows=(0, 2), channels=(0, 2, 3, 4))
    assert_images(
        feedhorn, samples, input=write(observation), stokes="Q", spw="2,0", channels="0,2-9"
    )
    header = feedhorn.header()
    chosen = [(w, c) for w in (0, 2) for c in (0, 2, 3, 4)]
    weights = [observation.samples("Q", [w], [c]).weights.sum() for w, c in chosen]
    mean = np.average([observation.frequencies[at] for at in chosen], weights=weights)
    assert (header["CRVAL3"], header["CDELT3"]) == pytest.approx((mean, 25 * 2**20))


def test_uv_range(feedhorn, write):
    observation = Observation.random()
    length = np.hypot(*observation.samples().uvw[:, :2].T)
    samples = observation.samples().where((length >= 10) & (length <= 30))
    assert_images(feedhorn, samples, input=write(observation), uv_min=10, uv_max="0.03klambda")


def test_several_inputs_and_awkward_names(feedhorn, write):
    parts = [Observation.random(seed) for seed in (1, 2, 3)]
    paths = [write(part, name) for part, name in zip(parts, ["a, b[1]", "b", "c"], strict=True)]
    feedhorn("run", "image", f"input={paths[0]}", f"input={paths[1]},{paths[2]}", **EXACT)
    weights = [part.samples().weights.sum() for part in parts]
    right = np.average([part.samples().image() for part in parts], axis=0, weights=weights)
    assert relative_error(feedhorn.pixels(), right) < 1e-10


def test_inputs_must_share_a_centre(feedhorn, tmp_path):
    first = Observation.random().write_uvfits(tmp_path / "a.uvfits")
    second = Observation.random().write_uvfits(tmp_path / "b.uvfits", centre=(201, -30))
    feedhorn.refuses("run", "image", input=f"{first},{second}", saying=["b.uvfits", "phase centre"])


def test_inputs_are_not_touched(feedhorn, write):
    path = write(Observation.random())

    def state():
        return {
            p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes())
            for p in [path, *path.rglob("*")]
        }

    before = state()
    feedhorn("run", "image", input=path)
    feedhorn("inspect", path)
    feedhorn.refuses("run", "image", "--report", path, input=path, saying="cannot write")
    assert state() == before


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"spw": 7}, "spw 7 has no rows"),
        ({"field": 4}, "field 4 has no rows"),
        ({"channels": "9-12"}, "the selection is empty"),
        ({"channels": "3-1"}, "runs backwards"),
        ({"uv_min": "1klambda"}, "within uv_min and uv_max: the selection is empty"),
        ({"taper": "5000deg"}, "taper"),
        ({"ra": "10deg"}, "gives its own ra"),
        ({"column": "NOPE"}, "column NOPE"),
        ({"stokes": "X"}, "I, Q, U and V"),
    ],
)
def test_bad_selections(feedhorn, write, variables, cause):
    feedhorn.refuses("run", "image", input=write(Observation.random()), saying=cause, **variables)


def test_all_flagged(feedhorn, write):
    observation = Observation.random()
    observation.flags[...] = True
    feedhorn.refuses(
        "run", "image", input=write(observation), saying=["data.", "selection is empty"]
    )


def test_flagged_rows_do_not_set_the_scale(feedhorn, write):
    observation = Observation.random()
    row = np.flatnonzero(observation.uvw[:, 0])[3]
    observation.flags[row] = True
    feedhorn("run", "image", input=write(observation, "tame"), output="tame")
    observation.uvw[row] *= 1e4
    feedhorn("run", "image", input=write(observation, "wild"), output="wild")
    assert (
        feedhorn.header("wild-dirty.fits")["CDELT2"] == feedhorn.header("tame-dirty.fits")["CDELT2"]
    )


def test_inspect(feedhorn, write):
    path = write(Observation.random())
    assert "XX" in feedhorn("inspect", path).stdout
    assert json.loads(feedhorn("inspect", "--json", path).stdout)["rows"] in (90, 270)


def test_uvfits_axis_order_and_sources(feedhorn, tmp_path):
    observation = Observation.random()
    sources = 1 + np.arange(90) // 60
    path = observation.write_uvfits(tmp_path / "a.uvfits", sources=sources, frequency_first=False)
    assert_images(feedhorn, observation.samples(rows=slice(60)), input=path)
    assert_images(feedhorn, observation.samples(rows=slice(60, None)), input=path, field=1)
    header = feedhorn.header()
    assert (header["OBJECT"], header["CRVAL1"], header["CRVAL2"]) == (
        "two",
        pytest.approx(10),
        pytest.approx(20),
    )


@pytest.mark.parametrize("length", [100, 3000, 20000, -2880 - 100, -2880])
def test_truncated_uvfits(feedhorn, tmp_path, length):
    path = Observation.random().write_uvfits(tmp_path / "cut.uvfits")
    path.write_bytes(path.read_bytes()[:length])
    feedhorn.refuses("run", "image", input=path, saying=["cut.uvfits", "truncated"])
    if length == 20000:
        assert "truncated" in feedhorn("inspect", path).stdout


def test_other_files_are_not_visibilities(feedhorn, tmp_path):
    feedhorn("run", "simulate", size=32, duration="1min")
    assert "RA---SIN" in feedhorn("inspect", "simulation-psf.fits").stdout
    feedhorn.refuses("run", "image", input="simulation-psf.fits", saying="holds no visibilities")
    feedhorn.refuses("run", "image", input="simulation.html", saying="not in any installed format")
    feedhorn.refuses("inspect", tmp_path, saying="not in any installed format")
    feedhorn.refuses("run", "image", input="nothing.ms", saying="nothing.ms: No such file")


def test_ms_columns_fields_and_row_flags(feedhorn, tmp_path, casacore):
    raw, corrected = Observation.random(), Observation.random()
    corrected.values = corrected.values * 2j
    rows = np.arange(90)
    path = raw.write_ms(
        casacore,
        tmp_path / "a.ms",
        CORRECTED_DATA=corrected.values,
        FIELD_ID=rows // 60,
        FLAG_ROW=rows < 10,
    )
    assert_images(feedhorn, corrected.samples(rows=slice(10, 60)), input=path)
    assert_images(feedhorn, raw.samples(rows=slice(60, None)), input=path, column="DATA", field=1)
    assert feedhorn.header()["CRVAL2"] == pytest.approx(20)


def test_ms_with_a_double_precision_column(feedhorn, tmp_path, casacore):
    observation = Observation.random()
    path = observation.write_ms(casacore, tmp_path / "a.ms")
    with casacore.table(str(path), readonly=False, ack=False) as ms:
        ms.addcols(casacore.makearrcoldesc("CORRECTED_DATA", 0, ndim=2, valuetype="dcomplex"))
        ms.putcol("CORRECTED_DATA", ms.getcol("DATA").astype(complex) / 3)
    observation.values = observation.values.astype(complex) / 3
    assert_images(feedhorn, observation.samples(), input=path)


def test_ms_with_an_empty_weight_spectrum_uses_weight(feedhorn, tmp_path, casacore):
    observation = Observation.random()
    observation.weights[...] = observation.weights[:, :, :1]
    path = observation.write_ms(casacore, tmp_path / "a.ms", weight_spectrum=False, tiled=False)
    assert_images(feedhorn, observation.samples(), input=path)


@pytest.mark.parametrize("tiled", [True, False])
def test_any_truncated_file_of_an_ms_is_noticed(feedhorn, tmp_path, casacore, tiled):
    path = Observation.random().write_ms(casacore, tmp_path / "cut.ms", tiled=tiled)
    members = [*path.glob("table.f*"), path / "table.dat", *path.glob("SPECTRAL_WINDOW/table.f*")]
    for member in members:
        whole = member.read_bytes()
        for length in (0, len(whole) // 2):
            os.truncate(member, length)
            feedhorn.refuses("run", "image", input=path, saying=["cut.ms", "truncated"])
            member.write_bytes(whole)


def test_ms_stored_as_one_file(feedhorn, tmp_path, casacore):
    observation = Observation.random()
    observation.write_ms(casacore, tmp_path / "a.ms")
    # casacore reads its settings once in a process.
    (tmp_path / "casarc").write_text("table.storage.option: multifile\n")
    script = "from casacore.tables import table; table('a.ms').copy('one.ms', True, True)"
    settings = os.environ | {"CASARCFILES": str(tmp_path / "casarc")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=settings, check=True)
    assert_images(feedhorn, observation.samples(), input="one.ms")
    feedhorn.refuses("run", "predict", input="one.ms", model="sky-psf.fits", saying="MultiFile")
    os.truncate(tmp_path / "one.ms/table.mf", (tmp_path / "one.ms/table.mf").stat().st_size // 2)
    feedhorn.refuses("run", "image", input="one.ms", saying=["one.ms", "truncated"])


@pytest.mark.parametrize("newer", [True, False])
def test_rick(feedhorn, tmp_path, newer):
    observation = Observation.random()
    if not newer:
        observation.weights[...] = observation.weights[:, :, :1]
    path = observation.write_rick(tmp_path / "a.binMS", newer)
    band = {} if newer else {"frequency": f"{120 * 2**20}Hz", "channel_width": f"{2**21}Hz"}
    assert_images(
        feedhorn,
        observation.samples("U", windows=[0]),
        input=path,
        stokes="U",
        ra="15deg",
        dec="-5deg",
        **band,
    )
    assert feedhorn.header()["CRVAL1"] == pytest.approx(15)
    assert "no phase centre" in feedhorn("run", "image", input=path, **band).stderr
    assert "channels: 5" in feedhorn("inspect", path).stdout


def test_bad_rick_folders(feedhorn, tmp_path):
    path = Observation.random().write_rick(tmp_path / "a.binMS", newer=False)
    feedhorn.refuses("run", "image", input=path, saying="holds no frequencies")
    os.truncate(path / "visibilities_img.bin", 400)
    feedhorn.refuses("run", "image", input=path, saying=["visibilities_img.bin", "truncated"])
    (path / "meta.txt").write_text("90\n1800\nfive\n")
    feedhorn.refuses("run", "image", input=path, saying=["meta.txt", "'five'"])
