"""Folding and optimising candidates, and the lists that they come in."""

import json
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from driver import BUILD, Feedhorn
from survey import DISPERSION, LIGHT_SPEED, Survey, candidates

HEADER = "period_s,dm,accel_m_s2\n"


def fold(program, text, **variables):
    if not isinstance(text, str):
        text = HEADER + "".join(",".join(f"{value:.17g}" for value in row) + "\n" for row in text)
    (program.folder / "list.txt").write_text(text)
    program.run("fldo", **{"input": "in.fil", "candidates": "list.txt", **variables})
    return candidates(program, "fldo")


def turn_of(survey, period):
    """The changes of period, DM and acceleration that each make one turn of drift."""
    accel = 8 * LIGHT_SPEED * period / survey.length**2
    return np.array([period**2 / survey.length, period / survey.lags.max(), accel])


def parameters(row):
    return np.array([row["period_s"], row["dm"], row["accel_m_s2"]])


def archive(program, row=1):
    """Profiles [sub-integration][sub-band][bin], their weights, and the table."""
    with fits.open(program.folder / f"fldo-{row:04}.ar", memmap=False) as file:
        table = file["SUBINT"].data
    codes = table["DATA"][:, 0].astype(float)
    shape = (*codes.shape[:2], 1)
    profiles = codes * table["DAT_SCL"].reshape(shape) + table["DAT_OFFS"].reshape(shape)
    return profiles, table["DAT_WTS"].reshape(shape), table


def pdmp_snr(profiles, weights):
    bins = profiles.shape[-1]
    rows = profiles.reshape(-1, bins)
    weights = weights.ravel() / weights.sum()

    def windows(values, width):
        return values[..., (np.arange(bins)[:, None] + np.arange(width)) % bins]

    halves = windows(rows, bins // 2)
    variances = halves[np.arange(len(rows)), halves.sum(-1).argmin(-1)].var(-1, ddof=1)
    sigma = np.sqrt(weights**2 @ variances)
    profile = weights @ rows
    profile -= windows(profile, round(bins / 2.5)).mean(-1).min()
    widths = [w for w in (1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63) if w <= bins // 2]
    return (
        max(windows(profile, w).sum(-1).max() / np.sqrt(w + w * w / bins) for w in widths) / sigma
    )


@pytest.mark.parametrize(
    ("period", "seconds"), [(0.0015, 4), (0.0033, 4), (0.047, 8), (0.3, 10), (2.0, 24)]
)
def test_pulsars_are_recovered_from_a_wrong_start(on_device, period, seconds):
    ratios = []
    for seed, offsets in enumerate([(0.6, -0.4, 0.5), (-0.3, 0.7, -0.6)]):
        survey = Survey(int(seconds / 50e-6), 16, 50e-6, step=-16, seed=seed)
        turn = turn_of(survey, period)
        # A slow pulsar's turn of acceleration would change its period by a great deal.
        start = np.minimum(turn, [1, 1e4, 2e5]) * offsets
        truth = np.array([period, max(50, turn[1] / 2), 100])
        survey.add_pulsar(*truth, 30)
        survey.write(on_device.folder / "in.fil")
        (found,) = fold(on_device, [truth + start])
        assert np.abs((parameters(found) - truth) / turn).max() < 0.05
        ratios.append(found["snr"] / 30)
    assert 0.8 < np.mean(ratios) < 1.1


@pytest.mark.parametrize("binning", ["nearest", "split"])
@pytest.mark.parametrize(("period", "prebin"), [(0.00531, 1), (0.0417, 8), (0.71, 16)])
def test_the_fold_matches_a_plain_one(on_device, binning, period, prebin):
    survey = Survey(50001, 24, step=-8)
    dm, accel = 70, 3e4
    survey.add_pulsar(period, dm, accel, 300, duty=0.2)
    survey.write(on_device.folder / "in.fil")
    settings = {"subints": 3, "subbands": 5, "nbin": 32, "drift": 0, "archives": True}
    (found,) = fold(on_device, [(period, dm, accel)], binning=binning, **settings)
    assert (found["prebin"], found["nbin"]) == (prebin, 32)
    assert parameters(found) == pytest.approx([period, dm, accel], rel=1e-12)

    profiles, _, table = archive(on_device)
    times = np.arange(50001) * survey.tick
    for band, channels in enumerate(np.split(np.arange(24), [5, 10, 15, 20])):
        u = times[:, None] - dm * survey.lags[channels] - survey.length / 2
        position = 32 * (u - accel * u * u / (2 * LIGHT_SPEED)) / period
        lag = DISPERSION * dm * (table["DAT_FREQ"][0, band] ** -2 - 1500.0**-2)
        for subint, rows in enumerate(np.array_split(np.arange(50001), 3)):
            bins = np.floor(position[rows]).astype(int).ravel() % 32
            values = survey.values[rows][:, channels].ravel()
            plain = np.bincount(bins, values) / np.bincount(bins)
            plain = np.roll(plain - plain.mean(), round(32 * lag / period))
            assert (profiles[subint, band] / 6 - plain).std() < 0.17 * plain.std()


def test_snr_is_that_of_pdmp(on_device):
    survey = Survey(100000, 32)
    survey.add_pulsar(0.0123, 0, 0, 40)
    survey.write(on_device.folder / "in.fil")
    (found,) = fold(on_device, [(0.0123, 0, 0)], subints=8, subbands=4, drift=0, archives=True)
    assert found["snr"] == pytest.approx(pdmp_snr(*archive(on_device)[:2]), rel=0.02)


def test_the_archive_is_at_the_best_period_and_dm(feedhorn):
    survey = Survey(60000, 64)
    truth = np.array([0.0211, 90, 0])
    survey.add_pulsar(*truth, 50)
    survey.write(feedhorn.folder / "in.fil")
    (found,) = fold(feedhorn, [truth + 0.5 * turn_of(survey, 0.0211)], subbands=16, archives=True)
    profiles, weights, table = archive(feedhorn)
    turns = DISPERSION * found["dm"] * table["DAT_FREQ"][0] ** -2.0 / found["period_s"]
    for band, turn in enumerate(turns):
        profiles[:, band] = np.roll(profiles[:, band], -round(turn * found["nbin"]), axis=-1)
    assert pdmp_snr(profiles, weights) == pytest.approx(found["snr"], rel=0.06)


@pytest.mark.parametrize("binning", ["nearest", "split"])
@pytest.mark.parametrize("prebin", ["conservative", "fastest"])
def test_prebinning_follows_the_period_and_noise_stays_noise(on_device, binning, prebin):
    Survey(2**19, 8, 50e-6, step=-30).write(on_device.folder / "in.fil")
    periods = [2, 15.9, 16, 30, 63.9, 64, 128, 511, 512, 8191, 8192, 200000]
    factors = {
        "conservative": [1, 1, 1, 1, 1, 2, 4, 8, 16, 16, 32, 512],
        "fastest": [1, 1, 2, 2, 4, 8, 16, 16, 16, 16, 32, 512],
    }[prebin]
    found = fold(on_device, [(p * 50e-6, 0, 0) for p in periods], prebin=prebin, binning=binning)
    assert [row["prebin"] for row in found] == factors
    bins = [min(512, int(2 * p / factor)) for p, factor in zip(periods, factors, strict=True)]
    assert [row["nbin"] for row in found] == bins
    assert max(row["snr"] for row in found) < 8
    assert 4.5 < np.median([row["snr"] for row in found]) < 6.5


@pytest.mark.parametrize(("period", "zero_dm"), [(0.01, True), (3.0, False)])
def test_a_bright_pulsar_is_not_eaten(on_device, period, zero_dm):
    survey = Survey(100000, 32, step=-8)
    survey.add_pulsar(period, 100, 0, 1000)
    survey.write(on_device.folder / "in.fil")
    (found,) = fold(on_device, [(period, 100, 0)], zero_dm=zero_dm)
    assert found["snr"] > 850


def drifting(form):
    survey = Survey(40000, 32, 500e-6, step=-8)
    times = np.arange(40000) / 40000
    walk = 0.004 * np.random.default_rng(5).standard_normal(40000).cumsum()
    baseline = {"none": 0 * times, "slope": times, "wave": np.sin(9 * times) / 2, "walk": walk}[
        form
    ]
    survey.values += baseline[:, None].astype(np.float32)
    return survey


@pytest.mark.parametrize("form", ["slope", "wave", "walk"])
def test_a_drifting_baseline_stays_noise(on_device, form):
    drifting(form).write(on_device.folder / "in.fil")
    rows = [(period, 50, 0) for period in (0.01, 0.1, 0.4, 0.8, 1.5, 3, 6, 9, 15)]
    assert max(row["snr"] for row in fold(on_device, rows, subbands=8, plots=0)) < 8
    found = fold(on_device, rows, subbands=8, plots=0, flag=False)
    assert max(row["pdmp_snr"] for row in found) > 40
    assert max(row["snr"] for row in found) < 8


@pytest.mark.parametrize(("form", "period", "least"), [("slope", 2, 27), ("walk", 0.5, 20)])
def test_a_slow_pulsar_is_found_on_a_drifting_baseline(on_device, form, period, least):
    survey = drifting(form)
    survey.add_pulsar(period, 50, 0, 40)
    survey.write(on_device.folder / "in.fil")
    turn = turn_of(survey, period)[0]
    (found,) = fold(on_device, [(period + 0.3 * turn, 50, 0)], subbands=8)
    assert found["period_s"] == pytest.approx(period, abs=0.05 * turn)
    assert least < found["snr"] < 44


@pytest.mark.parametrize(("period", "duty"), [(0.5, 0.05), (2, 0.3), (8, 0.05), (15, 0.03)])
def test_a_slow_pulsar_that_varies_is_no_baseline(feedhorn, period, duty):
    survey, pulses = drifting("none"), drifting("none")
    pulses.values[:] = 0
    pulses.add_pulsar(period, 0, 0, 100, duty)
    turns = np.floor((np.arange(40000) * survey.tick - 10) / period).astype(int)
    strengths = np.random.default_rng(2).exponential(size=64) if duty < 0.1 else np.ones(64)
    survey.values += pulses.values * strengths[turns, None]
    survey.write(feedhorn.folder / "in.fil")
    (found,) = fold(feedhorn, [(period, 0, 0)], subbands=8, plots=0)
    assert found["snr"] == found["pdmp_snr"] > 15


def test_a_pulsar_that_varies_keeps_its_snr_on_a_drifting_baseline(feedhorn):
    survey, pulses = (Survey(60000, 32, 1e-3, step=-8) for _ in range(2))
    pulses.values[:] = 0
    pulses.add_pulsar(1.3, 0, 0, 50, 0.03)
    times = np.arange(60000) * survey.tick
    strengths = np.random.default_rng(2).exponential(size=64)[((times - 30) // 1.3).astype(int)]
    survey.values += pulses.values * (strengths / strengths.mean())[:, None] + times[:, None] / 20
    survey.write(feedhorn.folder / "in.fil")
    (found,) = fold(feedhorn, [(1.3, 0, 0)], subbands=8, plots=0)
    assert 40 < found["snr"] < 60


def test_the_real_drift_stays_noise(on_device, test_data):
    rows = [(period, 56.7, 0) for period in (0.0337, 0.1, 0.25, 0.4, 0.6, 1, 2)]
    for flag in True, False:
        found = fold(on_device, rows, input=test_data / "pulsar/parkes_4bit.sf", flag=flag)
        assert max(row["snr"] for row in found) < 8
    assert max(row["pdmp_snr"] for row in found) > 40


def test_a_bright_pulsar_is_pinned_down_to_a_part_of_a_bin(on_device):
    survey = Survey(60000, 32, step=-8)
    truth = np.array([0.0211, 90, 0])
    survey.add_pulsar(*truth, 500)
    survey.write(on_device.folder / "in.fil")
    turn = turn_of(survey, 0.0211)
    for found in fold(on_device, [truth + part * turn for part in (0.013, -0.2, 0.37)], plots=0):
        assert np.abs((parameters(found) - truth) / turn).max() < 0.25 / found["nbin"]


@pytest.mark.parametrize("on_device", ["cuda"], indirect=True)
def test_the_gpu_finds_what_the_cpu_does(on_device):
    survey = Survey(70001, 100, step=-3)
    survey.add_pulsar(0.0123, 60, 5e3, 40)
    survey.write(on_device.folder / "in.fil")
    rows = [(0.0123 * harmonic + 1e-6, 62, 0) for harmonic in (0.5, 1, 2, 20)]
    found = fold(on_device, rows, binning="split", subbands=37, subints=40)
    plain = fold(Feedhorn(on_device.folder, "cpu"), rows, binning="split", subbands=37, subints=40)
    assert [row["snr"] for row in found] == pytest.approx([row["snr"] for row in plain], rel=0.01)


def test_the_real_pulsar(on_device, test_data):
    name = "GBT_J1807-0847.dat"
    expected = json.loads((test_data / "pulsar/expected.json").read_text())[name]["pulsar"]
    rows = fold(
        on_device,
        [(0.1637, 112.38, 0), (0.163727372, 112.38, 0)],
        input=test_data / "pulsar" / name,
    )
    for found in rows:
        tolerance = expected["period_tolerance_s"]
        assert found["period_s"] == pytest.approx(expected["topocentric_period_s"], abs=tolerance)
        assert found["snr"] == pytest.approx(
            expected["snr"], rel=expected["snr_tolerance_fraction"]
        )


def test_ranks_share_out_the_candidates(feedhorn, plugin_listing):
    if "mpi" not in plugin_listing:
        pytest.skip("built without MPI")
    survey = Survey(30000, 32)
    survey.add_pulsar(0.01, 30, 0, 30)
    survey.write(feedhorn.folder / "in.fil")
    rows = [(0.023, 10, 0), (0.01, 31, 0)]
    alone = fold(feedhorn, rows)
    shared = fold(feedhorn.on_ranks(3), rows, archives=True)
    assert [pytest.approx(row, rel=1e-3) for row in shared] == alone
    fold(feedhorn.on_ranks(2), rows)
    page = (feedhorn.folder / "fldo.html").read_text()
    for title in ("against time", "against frequency", "over DM", "over period and derivative"):
        assert page.count(title) >= 2
    assert page.index("Row 2:") < page.index("Row 1:")
    assert archive(feedhorn, 2)[0].shape == (64, 32, 78)


# A pulsar of 100 Hz at DM 30 whose frequency falls by 0.01 Hz a second, in a file of 4 s. The
# searches saw only its first 2 s, in whose middle the frequency was 100.01 Hz.
ACCEL = 1e-4 * LIGHT_SPEED
PEASOUP = f"""<?xml version='1.0' encoding='ISO-8859-1'?>
<peasoup_search><header_parameters><tsamp>0.001</tsamp></header_parameters>
<search_parameters><size>2000</size></search_parameters><!-- <candidate id='9'> -->
<candidates><candidate id='0'><period>{1 / 100.01}</period><opt_period>1</opt_period>
<dm>30</dm><acc>{ACCEL / 1.0001}</acc></candidate></candidates></peasoup_search>"""
ACCELSEARCH = """\
        Summed  Coherent  Num   Period   Frequency  FFT 'r'   Freq Deriv  FFT 'z'   Accel
Cand  Sigma  Power  Power  Harm   (ms)      (Hz)     (bin)      (Hz/s)    (bins)   (m/s^2)  Notes
-------------------------------------------------------------------------------------------------
1 20.77 245.1 93.63 4 10.00(2) 100.0(1) 200.02(13) -0.01(1) -4.0(5)x10^-2 -3.0(4)x10^4

        Power /   Raw   FFT 'r'
Cand  Harm  Sigma  Loc Pow  Power  (bin)
-----------------------------------------
1     1     5.1    20(6)    3e+05  200.02(10)
 Number of bins in the time series      =  2000
 Width of each time series bin (sec)    =  0.001
 Dispersion measure (cm-3 pc)           =  30
"""
SIFTED = f"""\
#  file:candnum        DM   SNR  sigma numharm ipow  cpow   P(ms)     r     z   numhits
a_DM30.00_ACCEL_50:1  30.00 9.1  8.2   4   50.1  40.2  {1e3 / 100.01}  200.02  -0.04  (2)
  DM= 29.00 SNR= 8.00 Sigma= 7.00   **
  DM= 30.00 SNR= 9.10 Sigma= 8.20   ***
"""
LISTS = {
    "plain": f"{HEADER}0.01,30,{ACCEL}\n",
    "reordered": "\ufeff# period and DM\r\nDM;Note;Accel (m/s^2);Period_S\r\n\r\n"
    f"30;a;{ACCEL};0,01\r\n",
    "spaces": f"P(ms)  dm\tacc\n# first\n 10 30 {ACCEL}\n\n",
    "comments": f"# was p0 dm acc pdot f1\n{HEADER}0.01,30,{ACCEL}\n# period, dm, accel\n",
    "units": f"Period (ms)  DM  Acc r\n10 30 {ACCEL} text\n",
    "derivative": "p0|pdot|dm\n0.01|1e-6|30\n",
    "pulsarx": f"#id DM accel F0 F1 S/N\n0 30 {ACCEL} 100 0 9\n",
    "pulsarx-f1": "#id dm acc F0 F1 F2 S/N\n0 30 0 100 -0.01 0 9\n",
    "pulsarx-bare": f"1\t30\t{ACCEL}\t100\t0\t9\n",
    "pulsarx-few-names": "#id   dm acc  F0 F1 S/N\n1 30 0 100 -0.01 0 9\n",
    "pulsarx-no-epoch": "#Pepoch --\n#id  dm_new\tf0_new f1_new\n1\t\t30\t\t100\t\t-0.01\n",
    "pulsarx-results": f"#Pepoch {60000 + 1 / 86400:.13f}\n"
    "#id\tdm_old\tdm_new\tf0_new\tf1_new acc_new\tS/N\tS/N_new boxcar_width\n"
    "1\t\t29\t\t30\t\t100.01\t\t-0.01\t\t7\t\t9\t\t10\t\t0.001\n\n",
    "pulsarx-spaced-epoch": f"# Pepoch {60000 + 1 / 86400:.13f}\n"
    "#id dm acc F0 F1 S/N\n0 30 0 100.01 -0.01 9\n",
    "title": f"12 best candidates of this beam\n{HEADER}0.01,30,{ACCEL}\n",
    "empty-cell": f"period_s\tdm_new\tnote\tacc\tsnr\n0.01\t30\t\t{ACCEL}\t9\n",
    "peasoup": PEASOUP,
    "peasoup-segment": PEASOUP.replace(
        "<size>2000</size>", f"<segment_pepoch>{60000 + 1 / 86400:.13f}</segment_pepoch>"
    ),
    "accelsearch": ACCELSEARCH,
    "accelsearch-tens": ACCELSEARCH.replace("-4.0(5)x10^-2", "-0.004(5)x10"),
    "sifted": SIFTED,
}


@pytest.mark.parametrize("form", LISTS)
def test_lists_of_all_forms_mean_the_same(feedhorn, form):
    Survey(4000, 8, 1e-3).write(feedhorn.folder / "in.fil")
    (found,) = fold(feedhorn, LISTS[form], drift=0, plots=0)
    assert parameters(found) == pytest.approx([0.01, 30, ACCEL], rel=1e-8)
    again = fold(feedhorn, (feedhorn.folder / "fldo-candidates.csv").read_text(), drift=0, plots=0)
    assert parameters(again[0]) == pytest.approx(parameters(found), rel=1e-8)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        (HEADER + "0.01,30,0\n\n0.01,abc,0\n", ["line 4", "abc"]),
        (HEADER + "0.01,30\n", "line 2"),
        (HEADER + "-0.01,30,0\n", ["line 2", "above zero"]),
        (HEADER + "0.01,-3,0\n", ["line 2", "negative"]),
        (HEADER + "0.001,30,0\n", ["line 2", "two samples"]),
        (HEADER + "5,30,0\n", ["line 2", "4 s"]),
        (HEADER + "0.01,30,1e9\n", ["line 2", "acceleration"]),
        (HEADER + "# far\n0.01,90000,0\n", ["line 3", "sweep", "exceeds"]),
        (HEADER, "no rows"),
        ("0.01,30,0\n", "period_s"),
        (PEASOUP.replace("<dm>30", "<dm>x"), ["line 4", "dm"]),
        ("1 30 0 100 0 9\n2 30 0 100\n", ["line 2", "PulsarX"]),
        ("period_s,dm,accel_m_s2,epoch_mjd\n0.01,30,100,59000\n", ["line 2", "1000 days"]),
        (PEASOUP[:-50], ["line 4", "ends"]),
        (ACCELSEARCH.replace("200.02(13)", "r"), "line 4"),
    ],
)
def test_bad_lists_are_refused(feedhorn, text, saying):
    Survey(4000, 8, 1e-3).write(feedhorn.folder / "in.fil")
    (feedhorn.folder / "list.txt").write_text(text)
    saying = [saying] if isinstance(saying, str) else saying
    feedhorn.refuses(
        "run", "fldo", input="in.fil", candidates="list.txt", saying=["list.txt", *saying]
    )


@pytest.mark.parametrize(
    "words",
    [
        "fldo --set seconds=1 --set candidates=2 --set input=stream --set tolerance=0.3",
        "dedisperse --set seconds=0.4 --set dms=100 --set dm_max=25 --repeats 0",
    ],
)
def test_the_benchmarks_check_their_answers(words):
    command = [BUILD / "bin/feedhorn-bench", *words.split(), "--device", "cpu"]
    assert json.loads(subprocess.check_output(command))["samples"] > 0
