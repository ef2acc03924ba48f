"""Conditioning, incoherent dedispersion and the single-pulse search."""

import json
import subprocess

import numpy as np
import pytest
from driver import results
from pulsar_files import write_psrfits
from survey import Survey, candidates, dedispersed, series

BLOCK = 16384


def search(program, survey, bits=8, codes=None, **variables):
    name = survey.write(program.folder / "in.fil", bits, codes)
    report = program.run("search", input=name, **variables)
    return candidates(program, "search"), report


def first_sample(survey, row):
    return round((row["time_s"] - row["width_s"] / 2) / survey.tick)


@pytest.mark.parametrize("method", ["fast", "exact"])
def test_the_real_burst_comes_first(on_device, test_data, method):
    expected = json.loads((test_data / "pulsar/expected.json").read_text())["28.fil"]["burst"]
    on_device.run("search", input=test_data / "pulsar/28.fil", dm_max=1000, method=method)
    best, *others = candidates(on_device, "search")
    assert all(row["snr"] < 8 and row["width_s"] > 0.1 for row in others)
    assert best["dm"] == pytest.approx(expected["dm"], abs=expected["dm_tolerance"])
    assert best["time_s"] == pytest.approx(expected["time_s"], abs=expected["time_tolerance_s"])
    assert best["snr"] == pytest.approx(expected["snr"], abs=expected["snr_tolerance"])


def test_exact_sums_of_the_real_file(on_device, test_data):
    expected = json.loads((test_data / "pulsar/expected.json").read_text())["28.fil"]["burst"]
    path = test_data / "pulsar/28.fil"
    on_device.run("search", input=path, dm=475, method="exact", normalise=False, series=True)
    sums = series(on_device, 475)
    found = {"length": len(sums), "first": list(sums[:4]), "argmax": sums.argmax()}
    assert {**found, "max": sums.max()} == expected["raw_sum_at_dm_475"]


@pytest.mark.parametrize(
    ("bits", "channels", "step"),
    [(8, 300, -1), (8, 37, 4), (8, 3, -50), (1, 64, -4), (2, 32, 4), (4, 40, -4), (16, 19, -8)],
)
def test_exact_mode_equals_the_plain_sums(on_device, bits, channels, step):
    survey = Survey(3 * BLOCK + 77, channels, step=step)
    dms = [0, 33.3, 2900]
    variables = {"method": "exact", "normalise": False, "series": True}
    search(on_device, survey, bits, dm=",".join(map(str, dms)), **variables)
    for dm in dms:
        reference = dedispersed(survey.codes(bits), survey.delays(dm))
        np.testing.assert_array_equal(series(on_device, dm), reference)


@pytest.mark.parametrize(("bits", "step"), [(8, -1), (32, 1)])
def test_fast_mode_keeps_each_channel_within_its_bound(on_device, bits, step):
    """One spike in each channel, far apart, shows the delay that the channel was given."""
    survey = Survey(40000, 256, step=step, tick=1e-3)
    spikes = 400 + 150 * np.arange(256)
    codes = np.zeros((40000, 256), np.uint8 if bits == 8 else np.float32)
    codes[spikes, np.arange(256)] = 200
    search(on_device, survey, bits, codes, dm_max=160, dm_step=1, normalise=False, series=True)
    errors = np.array(
        [
            spikes - np.flatnonzero(series(on_device, dm) == 200) - dm * survey.lags / survey.tick
            for dm in range(161)
        ]
    )
    assert 0.5 < np.abs(errors).max() <= 1.125
    assert errors.std() < 0.4


def test_a_written_series_can_be_read_again(feedhorn):
    survey = Survey(20000)
    survey.add_top_hat(7000, 4, 56.7, 20)
    (found,), _ = search(feedhorn, survey, dm=56.7, series=True)
    feedhorn.run("search", input="search_DM56.70.dat", output="again")
    (again,) = candidates(feedhorn, "again")
    assert again["snr"] == pytest.approx(found["snr"], rel=0.02)
    for key in ("dm", "time_s", "width_s", "mjd"):
        assert again[key] == found[key]


def test_snr_is_the_sum_over_the_noise(on_device):
    survey = Survey(6 * BLOCK, 32)
    bursts = [(8192 + 8192 * i, width) for i, width in enumerate([1, 2, 3, 6, 8, 16, 48, 256])]
    for first, width in bursts:
        survey.add_top_hat(first, width, 80, 30)
    found, _ = search(on_device, survey, dm=80)
    plain = dedispersed(survey.values, survey.delays(80)) / np.sqrt(32)
    found.sort(key=lambda row: row["time_s"])
    assert [(first_sample(survey, r), round(r["width_s"] / survey.tick)) for r in found] == bursts
    for row, (first, width) in zip(found, bursts, strict=True):
        assert row["snr"] == pytest.approx(plain[first:][:width].sum() / np.sqrt(width), rel=0.04)


@pytest.mark.parametrize("width", [4, 64])
def test_bursts_at_every_offset_from_an_edge_are_found_once(on_device, width):
    offsets = range(-width - width // 4, width // 2 + 1, max(1, width // 8))
    survey = Survey((len(offsets) + 1) * BLOCK, 32, step=-8)
    # Each starts at an edge, and another ends its sweep there.
    firsts = [(i + 1) * BLOCK + offset for i, offset in enumerate(offsets)]
    firsts += [first - survey.delays(200).max() for first in firsts]
    for first in firsts:
        survey.add_top_hat(first, width, 200, 25)
    found, _ = search(on_device, survey, dm_min=150, dm_max=250, dm_step=0.5)
    times = sorted(first_sample(survey, row) for row in found)
    assert times == pytest.approx(sorted(firsts), abs=width / 2)
    assert min(row["snr"] for row in found) > 20


def test_bursts_at_both_ends_of_the_file_are_found(on_device):
    survey = Survey(BLOCK + 400)
    last = BLOCK + 400 - survey.delays(20).max() - 4
    for first in (0, last):
        survey.add_top_hat(first, 4, 20, 20)
    found, _ = search(on_device, survey, dm_max=800, dm_step=1)
    assert sorted(first_sample(survey, row) for row in found) == [0, last]


def test_the_readers_packets_do_not_matter(on_device):
    survey = Survey(2 * BLOCK + 5000)
    survey.add_top_hat(BLOCK - 50, 8, 100, 15)
    found, report = search(on_device, survey, dm_max=200)
    for chunk in (999, 40000):
        report["recipe"]["stages"][0]["chunk"] = chunk
        (on_device.folder / "other.json").write_text(json.dumps(report["recipe"]))
        on_device.run("other.json")
        assert candidates(on_device, "search") == found != []


@pytest.mark.parametrize("zero_dm", [False, True])
@pytest.mark.parametrize(
    ("width", "snr", "channels"),
    [(4, 300, slice(None)), (256, 2000, slice(None)), (8, 200, slice(40, 56))],
)
def test_a_bright_burst_is_one_candidate_and_keeps_its_strength(
    on_device, zero_dm, width, snr, channels
):
    survey = Survey(2 * BLOCK, 128, step=-2)
    survey.add_top_hat(12032, width, 600, snr, channels)
    (found,), report = search(on_device, survey, 32, dm_max=900, dm_step=1, zero_dm=zero_dm)
    expected = snr * np.sqrt(len(survey.lags[channels]) / 128)
    assert found["snr"] > (0.8 if zero_dm else 0.85) * expected
    assert found["dm"] == pytest.approx(600, abs=8)
    assert results(report, "condition")["flagged_fraction"] < 0.01


def test_crossing_and_close_bursts_stay_apart(on_device):
    survey = Survey(BLOCK)
    bursts = [(5000, 400, 15), (5500, 100, 60), (9000, 250, 20), (9080, 250, 20)]
    for first, dm, snr in bursts:
        survey.add_top_hat(first, 8, dm, snr)
    found, _ = search(on_device, survey, dm_max=500, dm_step=0.5)
    found.sort(key=lambda row: row["time_s"])
    assert [row["dm"] for row in found] == pytest.approx([dm for _, dm, _ in bursts], abs=2)


def test_a_faint_burst_survives_beside_brighter_things(on_device):
    survey = Survey(BLOCK, 128, 256e-6, step=-2.3)
    bursts = [(3000, 200, 8, 100), (3100, 200, 8, 20), (9000, 300, 16, 20), (9500, 0, 16, 300)]
    for first, dm, width, snr in bursts:
        survey.add_top_hat(first, width, dm, snr)
    found, _ = search(on_device, survey, dm_max=400, flag=False)
    firsts = sorted(first_sample(survey, row) for row in found)
    assert firsts == pytest.approx([first for first, *_ in bursts], abs=4)


def test_channels_that_die_make_no_burst(on_device):
    survey = Survey(3 * BLOCK)
    codes = survey.codes()
    codes[20000:, 15:30] = 0
    assert search(on_device, survey, 8, codes, dm_max=200)[0] == []


def test_bad_channels_and_a_steep_bandpass_do_no_harm(on_device):
    survey = Survey(2 * BLOCK, 256, step=-1)
    survey.add_top_hat(20000, 8, 300, 15)
    clean, _ = search(on_device, survey, 32, dm_max=400)
    times = np.arange(2 * BLOCK)
    survey.values[:, 10] *= 30
    survey.values[:, 50:53] += 2 * np.sin(times / 20)[:, None]
    survey.values[::3000, 100] += 200
    survey.values[:, 150] += 0.5 * (times // 2000 % 2)
    survey.values[:, 200] = 7
    survey.values[:, 201] = np.nan
    survey.values[5::97, 230] = np.inf
    survey.values[3000:3500] = 0
    scaled = (survey.values + 100 * (survey.values != 0)) * np.geomspace(1e3, 1e6, 256)
    (found,), report = search(
        on_device, survey, 32, scaled.astype(np.float32), dm_max=400, mask="0-2,255"
    )
    flagged = [0, 1, 2, 10, 50, 51, 52, 100, 150, 200, 201, 255]
    assert results(report, "condition")["flagged_channels"] == flagged
    assert found["snr"] == pytest.approx(clean[0]["snr"], rel=0.08)


@pytest.mark.parametrize("pulses", [1, 40])
def test_flagging_spares_the_scintles_of_a_bright_source(on_device, pulses):
    survey = Survey(BLOCK, 256, step=-1)
    noise = survey.values.copy()
    for pulse in range(pulses):
        survey.add_top_hat(2000 + 300 * pulse, 16, 100, 600 / np.sqrt(pulses))
    gains = np.random.default_rng(3).exponential(size=128).repeat(2).astype(np.float32)
    survey.values = noise + (survey.values - noise) * gains
    flagged, whole = (
        search(on_device, survey, 32, dm=100, flag=flag)[0][0] for flag in (True, False)
    )
    assert flagged["snr"] > 0.9 * whole["snr"]


def test_lasting_interference_is_flagged_even_when_broad(on_device):
    survey = Survey(BLOCK, 128, step=-2)
    survey.add_top_hat(9000, 8, 300, 15)
    survey.values[:, 20:32] += 2 * np.sin(np.arange(BLOCK) / 25)[:, None]
    survey.values[:, 90:100] += np.sin(np.arange(BLOCK) / 900)[:, None] / 2
    (found,), report = search(on_device, survey, dm_max=400)
    assert results(report, "condition")["flagged_channels"] == [*range(20, 32), *range(90, 100)]
    assert found["dm"] == pytest.approx(300, abs=3)


@pytest.mark.parametrize("zero_dm", [False, True])
def test_conditioning_matches_a_plain_normalisation(on_device, zero_dm):
    survey = Survey(BLOCK + 500, 45)
    plain = survey.values.astype(float)
    gains = np.linspace(6, 20, 45)
    codes = np.rint(plain * gains + np.linspace(150, 100, 45)).clip(0, 255).astype(np.uint8)
    search(on_device, survey, 8, codes, dm=300, mask=7, zero_dm=zero_dm, series=True)
    plain[:, 7] = 0
    if zero_dm:
        plain -= plain.sum(axis=1, keepdims=True) / 44 * (np.arange(45) != 7)
    reference = dedispersed(plain, survey.delays(300))
    residual = (series(on_device, 300) - 64 * 45) / 6 - reference
    assert residual.std() < 0.07 * reference.std()
    assert abs(residual.mean()) < 0.1 * reference.std()


def test_zero_dm_removes_broadband_interference(on_device):
    survey = Survey(BLOCK)
    survey.add_top_hat(4000, 8, 200, 15)
    survey.add_top_hat(9000, 8, 0, 100)
    found, _ = search(on_device, survey, dm_max=300, flag=False)
    assert [round(row["dm"], -2) for row in found] == [0, 200]
    found, _ = search(on_device, survey, dm_max=300, flag=False, zero_dm=True)
    assert [round(row["dm"], -2) for row in found] == [200]


def test_drifting_levels_and_red_noise_give_no_candidates(on_device):
    survey = Survey(6 * BLOCK, 32)
    survey.add_top_hat(5 * BLOCK, 4, 100, 20)
    red = np.convolve(np.random.default_rng(2).standard_normal(6 * BLOCK), np.ones(300), "same")
    survey.values += (np.linspace(0, -5, 6 * BLOCK) + red / 600)[:, None]
    found, _ = search(on_device, survey, 32, dm_max=150)
    assert first_sample(survey, found[0]) == pytest.approx(5 * BLOCK, abs=2)
    assert found[0]["snr"] > 12
    assert all(row["snr"] < 9 for row in found[1:])


def test_conditioning_follows_a_jump_in_gain(on_device):
    survey = Survey(4 * BLOCK, 32)
    survey.add_top_hat(3 * BLOCK + 5000, 4, 100, 20)
    survey.values += 30
    survey.values[BLOCK:] *= 4
    found, _ = search(on_device, survey, 32, dm=100)
    (later,) = [row for row in found if first_sample(survey, row) > BLOCK + 5000]
    assert first_sample(survey, later) == 3 * BLOCK + 5000
    assert later["snr"] == pytest.approx(20, abs=3)


@pytest.mark.parametrize("gap", [700, 3 * BLOCK])
def test_time_goes_on_through_lost_data(on_device, gap):
    survey = Survey(20000)
    survey.add_top_hat(9000, 4, 100, 20)
    survey.write(on_device.folder / "a.fil")
    survey.write(on_device.folder / "b.fil", start=(20000 + gap) * survey.tick)
    on_device.run("search", input="a.fil,b.fil", dm=100, series=True)
    firsts = sorted(first_sample(survey, row) for row in candidates(on_device, "search"))
    assert firsts == [9000, 29000 + gap]
    assert len(series(on_device, 100)) == 40000 + gap - survey.delays(100).max()


@pytest.mark.parametrize(("bits", "products"), [(8, 1), (8, 4), (4, 2), (2, 1)])
def test_psrfits_rows_with_scales_and_weights(on_device, bits, products):
    """The first rows are plain codes. Later, one channel runs wild and has no weight."""
    survey = Survey(20 * 1024, 40, 1e-3, step=-1)
    survey.add_top_hat(12280, 16, 500, 20)
    codes = np.repeat(survey.codes(bits)[:, None], products, axis=1)
    codes[:, 2:] = np.arange(20 * 1024)[:, None, None] // 50 % 2
    scales = np.ones((20, products, 40))
    scales[10:, :, 3] = 1e3
    weights = np.ones((20, 40))
    weights[10:, 3] = 0
    names = {1: "AA+BB", 2: "AABB", 4: "AABBCRCI"}
    path = on_device.folder / "in.sf"
    write_psrfits(path, codes, bits, 20, scales=scales, weights=weights, POL_TYPE=names[products])
    on_device.run("search", input="in.sf", dm=500)
    (found,) = candidates(on_device, "search")
    assert first_sample(survey, found) == pytest.approx(12280, abs=2)
    assert found["snr"] > 16
    on_device.run("search", input="in.sf", dm=0, normalise=False, series=True)
    plain = (codes[:, :2].sum(axis=1) * np.repeat(weights, 1024, axis=0)).sum(axis=1)
    np.testing.assert_array_equal(series(on_device, 0), plain)


def test_a_pipe_and_ranks_give_the_same_candidates(feedhorn, plugin_listing):
    survey = Survey(2 * BLOCK)
    survey.add_top_hat(BLOCK, 8, 190, 30)
    survey.add_top_hat(3000, 2, 20, 12)
    variables = {"dm_max": 200, "method": "exact"}
    found, _ = search(feedhorn, survey, **variables)
    assert len(found) == 2
    command = feedhorn.command("run", "search", input="-", output="piped", **variables)
    data = (feedhorn.folder / "in.fil").read_bytes()
    subprocess.run(command, input=data, cwd=feedhorn.folder, check=True)
    assert candidates(feedhorn, "piped") == found
    if "mpi" not in plugin_listing:
        pytest.skip("built without MPI")
    assert search(feedhorn.on_ranks(3), survey, **variables)[0] == found
    page = (feedhorn.folder / "search.html").read_text()
    assert page.count("Dedispersed waterfall") >= 2
    assert "DM against time" in page
    assert "<b>PSR" not in page
    assert len(search(feedhorn.on_ranks(3), survey, dm=190, series=True)[0]) == 1


def test_noise_gives_an_empty_list(on_device):
    assert search(on_device, Survey(BLOCK))[0] == []
    assert (
        (on_device.folder / "search-candidates.csv").read_text().startswith("dm,time_s,width_s,snr")
    )


@pytest.mark.parametrize(
    ("variables", "saying"),
    [
        ({"dm_max": 5000}, ["in.fil", "DM 5000", "exceeds"]),
        ({"dm": "10,5000"}, "exceeds"),
        ({"dm": 10, "dm_max": 20}, "not both"),
        ({"dm_min": 30, "dm_max": 20}, "below"),
        ({"dm_max": 100, "dm_step": 1e-5}, "more than"),
        ({"mask": "60-64"}, "0-63"),
        ({"mask": "0-63"}, "no channel"),
        ({"mask": "3", "normalise": False}, "normalise"),
        ({"width_max": "10s"}, "at most"),
    ],
)
def test_bad_requests_are_refused(feedhorn, variables, saying):
    name = Survey(4000).write(feedhorn.folder / "in.fil")
    feedhorn.refuses("run", "search", input=name, saying=saying, **variables)
