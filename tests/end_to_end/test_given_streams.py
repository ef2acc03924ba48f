"""Streams that a program gives the library are held to the rules that files are."""

import json

import numpy as np
import pytest
from library import HEADER, READER, Run
from observation import LIGHT_SPEED, SCALE, SIZE, Observation, relative_error

SPARSE = {"kind": "linear-system", "structure": "sparse", "rows": 3, "columns": 2}
SPARSE |= {"first_row": 0, "own_rows": 3, "own_entries": 4}
ROWS = {"starts": [0, 1, 2, 4], "columns": np.int32([0, 1, 0, 1]), "values": np.ones(4)}
ROWS |= {"rhs": [1.0, 2, 3]}

SPECTRA = {"kind": "filterbank", "start_day": 58000, "start_seconds": 0, "sample_time": 1e-3}
SPECTRA |= {"frequencies": [1.5e9 - 1e6 * i for i in range(16)], "channel_width": -1e6}
SPECTRA |= {"first_channel": 0, "channels": 16, "polarisations": 1, "products": "AA+BB"}
SPECTRA |= {"bits": 32, "encoding": "float", "samples": 4000}
NOISE = np.random.default_rng(1).normal(size=(4000, 1, 16)).astype(np.float32)
PULSAR_RECIPES = {"fold": {"period": 0.1, "dm": 0, "nbin": 50}, "search": {"dm_max": 50}}


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Gives the run, which must have failed with status 2 if there is a cause."""
    monkeypatch.chdir(tmp_path)
    runs = []

    def execute(run, stage, header, packets, keep=None, cause=None, device="cpu"):
        runs.append(run)
        run("use", "device", device)
        run("replace", stage, json.dumps(header))
        for meta, arrays in packets:
            run.give(stage, json.dumps(meta), **arrays)
        if keep:
            run("keep", keep)
        assert run("execute", 2) == (2 if cause else 0), run("error")
        assert (cause or "") in run("error").decode()
        return run

    yield execute
    for run in runs:
        run("close")


def arrays_of(samples):
    values, weights = samples.values[:, None].copy(), samples.weights[:, None].copy()
    uvw = samples.uvw.copy()
    return {"uvw": uvw, "frequencies": [LIGHT_SPEED], "values": values, "weights": weights}


def test_bad_samples_are_dropped(execute, on_device):
    samples = Observation.random().samples()
    arrays = arrays_of(samples)
    arrays["values"][0] = np.nan
    arrays["values"][1], arrays["weights"][1] = np.inf, 0
    arrays["weights"][2:5, 0] = np.nan, np.inf, -1
    arrays["uvw"][5, 2] = np.nan
    run = Run("image", size=SIZE, scale=SCALE, epsilon=1e-8, weight="natural")
    execute(run, READER, HEADER, [({}, arrays)], "make-image", device=on_device.device)
    samples.weights[:6] = 0
    assert relative_error(run.kept("make-image", "dirty"), samples.image()) < 1e-8
    assert np.isnan(arrays["values"][0]) and np.isnan(arrays["uvw"][5, 2])


@pytest.mark.parametrize(
    ("header", "meta", "arrays", "cause"),
    [
        ({"ra": None}, {}, {}, "its header: 'ra' is missing: expected a number"),
        ({"frame": 3}, {}, {}, "'frame' has the wrong type: expected text"),
        ({"stokes": "I"}, {}, {}, "'stokes' must be a list"),
        ({}, {"stokes": 5}, {}, "packet 0: 'stokes' is 5"),
        ({}, {}, {"uvw": np.ones((3, 4))}, "'uvw' is float64 [3][4], but must be float64 [4][3]"),
        ({}, {}, {"uvw": np.ones((4, 3), "f4")}, "'uvw' is float32 [4][3]"),
        ({}, {}, {"weights": np.ones((4, 1), "f4")}, "'weights' is float32"),
        ({}, {}, {"frequencies": [0.0]}, "'frequencies' must be positive"),
    ],
)
def test_wrong_visibilities(execute, header, meta, arrays, cause):
    right = {"uvw": np.ones((4, 3)), "frequencies": [LIGHT_SPEED]}
    right |= {"values": np.ones((4, 1), complex), "weights": np.ones((4, 1))}
    run = Run("image", size=SIZE, scale=SCALE)
    execute(run, READER, HEADER | header, [(meta, right | arrays)], cause=cause)


def test_a_sparse_system_is_solved(execute, on_device):
    packets = [({"part": "rows"}, ROWS)]
    run = execute(Run("lsqr"), "read-system", SPARSE, packets, "solve", device=on_device.device)
    assert run.kept("solve", "x") == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("header", "arrays", "cause"),
    [
        ({}, {"starts": [0, 1, 2, 40_000_000]}, "'starts' must rise from 0"),
        ({}, {"starts": [1, 2, 3, 5]}, "'starts' must rise from 0"),
        ({}, {"starts": [0, 3, 2, 4]}, "'starts' must rise from 0"),
        ({}, {"starts": [0, 1, 2]}, "'starts' is int64 [3], but must be int64 [4]"),
        ({}, {"starts": np.int32([0, 1, 2, 4])}, "'starts' is int32"),
        ({}, {"values": np.ones(2)}, "'values' is float64 [2], but must be float64 [4]"),
        ({}, {"values": [1, np.nan, 1, 1]}, "not a finite number"),
        ({}, {"rhs": np.ones(2)}, "'rhs' is float64 [2]"),
        ({}, {"columns": np.int32([1, 2, 1, 2])}, "a column is out of range"),
        ({"rows": 5}, {}, "'own_rows' is 3, but must be 5"),
        ({"columns": -1}, {}, "'columns' is -1"),
        ({"structure": "dense"}, {}, "sparse or gaia"),
    ],
)
def test_wrong_sparse_systems(execute, header, arrays, cause):
    packets = [({"part": "rows"}, ROWS | arrays)]
    execute(Run("lsqr"), "read-system", SPARSE | header, packets, cause=cause)


@pytest.mark.parametrize(
    ("packets", "cause"),
    [
        ([], "the part 'rows' never came"),
        ([({"part": "rows"}, ROWS)] * 2, "came twice"),
        ([({}, ROWS)], "'part' is missing"),
        ([({"part": "squares"}, ROWS)], "has no part 'squares'"),
        ([({"part": "start"}, {"values": [1.0]})], "must be float64 [2]"),
    ],
)
def test_wrong_parts_of_a_system(execute, packets, cause):
    execute(Run("lsqr"), "read-system", SPARSE, packets, cause=cause)


@pytest.mark.parametrize(
    ("header", "meta", "arrays", "cause"),
    [
        ({"columns": 18}, {}, {}, "'columns' is 18, but must be 17"),
        ({}, {"first_row": 1}, {}, "'first_row' is 1"),
        ({}, {}, {"values": np.ones((2, 22))}, "must be float64 [2][23]"),
        ({}, {}, {"attitude": np.int32([0])}, "must be int32 [2]"),
        ({}, {}, {"rhs": np.ones(4)}, "more than the header leaves"),
        ({}, {}, {}, "only 2 of 3 rows came"),
    ],
)
def test_wrong_gaia_systems(execute, header, meta, arrays, cause):
    gaia = SPARSE | {"structure": "gaia", "columns": 17, "stars": 1, "attitude_coefficients": 4}
    gaia |= {"instrument_columns": 0, "global_columns": 0, "constraints": 0}
    gaia |= {"first_star": 0, "own_stars": 1}
    outline = {"star_starts": [0, 3], "constraint_rhs": [], "constraint_values": []}
    outline |= {"constraint_rows": np.int32([]), "constraint_columns": np.int32([])}
    rows = {"values": np.ones((2, 23)), "rhs": np.ones(2), "attitude": np.int32([0, 0])}
    rows |= {"instrument": np.full((2, 6), -1, np.int32)}
    packets = [
        ({"part": "outline"}, outline),
        ({"part": "observations", "first_row": 0} | meta, rows | arrays),
    ]
    execute(Run("lsqr"), "read-system", gaia | header, packets, cause=cause)


def test_spectra_are_folded(execute, on_device):
    data = NOISE.copy()
    data[20::100] += 3
    packets = [({"first_sample": 0, "samples": len(data)}, {"data": data})]
    run = Run("fold", **PULSAR_RECIPES["fold"])
    execute(run, "read-samples", SPECTRA, packets, "fold", device=on_device.device)
    profile = run.kept("fold", "profiles", np.float32)[0].mean(axis=0)
    assert profile.max() == pytest.approx(1.5, abs=0.1) and np.sort(profile)[-2] < 0.2


@pytest.mark.parametrize("recipe", PULSAR_RECIPES)
@pytest.mark.parametrize(
    ("header", "meta", "data", "cause"),
    [
        ({"bits": 64}, {}, NOISE.astype("f8"), "'bits' must be 32 for floats"),
        ({"bits": 16}, {}, NOISE.astype("f2"), "'bits' must be 32 for floats"),
        ({"encoding": "signed"}, {}, NOISE.astype("i4"), "'bits' must be"),
        ({"encoding": "text"}, {}, NOISE, "'encoding' has the unknown value text"),
        ({"sample_time": 0}, {}, NOISE, "'sample_time' must be positive"),
        ({"sample_time": 1e-300}, {}, NOISE, "from 1e-13 to 1e9 s"),
        ({"start_seconds": 1e300}, {}, NOISE, "within 1e9 days"),
        ({"samples": 2**63 - 1}, {}, NOISE, "'samples' must be from 0"),
        ({"frequencies": [1e-300] * 16}, {}, NOISE, "from 1 to 1e18 Hz"),
        ({"channel_width": 0}, {}, NOISE, "'channel_width' must not be 0"),
        ({"start_day": None}, {}, NOISE, "'start_day' is missing"),
        ({"frequencies": [1e9]}, {}, NOISE, "must lie within 'frequencies'"),
        ({"polarisations": 0}, {}, NOISE, "'polarisations'"),
        ({}, {"first_sample": -5}, NOISE, "'first_sample' is negative"),
        ({}, {"first_sample": 2**62}, NOISE, "'first_sample' is above"),
        ({}, {"samples": 2**54}, NOISE, f"of {2**54} x 1 x 16"),
        ({}, {"samples": -1}, NOISE, "'samples' is negative"),
        ({}, {}, NOISE.astype("i4"), "'data' is int32, but its header gives 32 bits, float"),
        ({}, {}, NOISE[:100], "of 4000 x 1 x 16"),
        ({}, {}, NOISE.T, "'data' is float32 [16][1][4000]"),
    ],
)
def test_wrong_spectra(execute, recipe, header, meta, data, cause):
    packets = [({"first_sample": 0, "samples": len(NOISE)} | meta, {"data": data})]
    run = Run(recipe, **PULSAR_RECIPES[recipe])
    execute(run, "read-samples", SPECTRA | header, packets, cause=cause)


@pytest.mark.parametrize(("channels", "cause"), [(0, "no rank has a channel"), (3, "share out")])
def test_voltages_of_part_of_the_band(execute, channels, cause):
    header = SPECTRA | {"kind": "voltages", "order": "time,channel,polarisation"}
    header |= {"complex": True, "centred": True, "sample_time": 1e-6, "channels": channels}
    run = Run("fold", period=1e-3, dm=1)
    execute(run, "read-samples", header, [], cause=cause)


def test_spectra_past_the_end_that_their_header_gives(execute):
    packets = [({"first_sample": 0, "samples": len(NOISE)}, {"data": NOISE})]
    run = Run("fold", **PULSAR_RECIPES["fold"])
    execute(run, "read-samples", SPECTRA | {"samples": 0}, packets)
    assert '"samples":4000' in run("report").decode().replace(" ", "")


def test_spectra_that_do_not_fill_bytes(execute):
    header = SPECTRA | {"frequencies": SPECTRA["frequencies"][:12], "channels": 12}
    header |= {"bits": 1, "encoding": "unsigned"}
    packets = [({"first_sample": 0, "samples": 4000}, {"data": np.ones(4000, np.uint8)})]
    run = Run("fold", **PULSAR_RECIPES["fold"])
    execute(run, "read-samples", header, packets, cause="must fill whole bytes")


def test_spectra_that_go_back_in_time(execute):
    packets = [({"first_sample": 0, "samples": 2000}, {"data": NOISE[:2000]})] * 2
    run = Run("fold", **PULSAR_RECIPES["fold"])
    execute(run, "read-samples", SPECTRA, packets, cause="packet 1: 'first_sample' must not")
