"""Systems of Gaia's structure: the operator, the binary form and the two generators."""

import json
import subprocess

import numpy as np
import pytest
from driver import BUILD, results
from linear_systems import GaiaSystem, dense_solution, outcome, relative_error, spread, write_vector

ROWS_OF_STARS = [40, 300, 7, 61, 33, 129, 90]


def read_stars(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@pytest.mark.parametrize(
    ("ranks", "one_pass", "layout"),
    [
        (1, True, {}),
        (1, False, {}),
        (1, True, {"has_global": False, "constraints": 0, "instrument": 0}),
        (2, False, {}),
        (3, True, {}),
    ],
)
def test_the_operator_against_a_dense_matrix(on_device, tmp_path, ranks, one_pass, layout):
    system = GaiaSystem.random(ROWS_OF_STARS, **layout)
    system.write(tmp_path / "system")
    matrix, rhs = system.dense()
    write_vector(tmp_path / "guess.mtx", np.linspace(-1, 1, matrix.shape[1]))
    words = ["--use", f"solver.one_pass={str(one_pass).lower()}"]
    spread(on_device, ranks)("run", "lsqr", *words, matrix="system", start="guess.mtx")
    x, summary = outcome(on_device)
    assert relative_error(x, dense_solution(matrix, rhs)) < 1e-9
    assert summary["passes"] == (1 if one_pass else 2)

    block = system.values[347:408, :5]
    covariance = np.linalg.inv(block.T @ block)
    star = read_stars(tmp_path / "lsqr-stars.csv")[3]
    unit_error = np.linalg.norm(rhs - matrix @ x) / np.sqrt(np.subtract(*matrix.shape))
    assert star["parallax"] == x[17]
    assert star["parallax_error"] == pytest.approx(unit_error * np.sqrt(covariance[2, 2]))
    assert star["east_motion_north_corr"] == pytest.approx(
        covariance[0, 4] / np.sqrt(covariance[0, 0] * covariance[4, 4])
    )


@pytest.mark.parametrize("reduce", ["auto", "mpi-ireduce", "nccl"])
def test_the_shared_unknowns_go_through_the_reduce_backend(on_device, tmp_path, reduce):
    system = GaiaSystem.random(ROWS_OF_STARS)
    system.write(tmp_path / "system")
    report = spread(on_device, 2, reduce).run("lsqr", matrix="system")
    x, summary = outcome(on_device)
    assert relative_error(x, dense_solution(*system.dense())) < 1e-9
    assert reduce in ("auto", report["backends"]["reduce"]["plugin"])
    assert report["backends"]["reduce"]["calls"] > 2 * summary["iterations"]


@pytest.mark.parametrize("splines", [50, 20000])
def test_many_packets_and_threads(on_device, tmp_path, splines):
    lengths = np.random.default_rng(3).integers(0, 700, 400)
    system = GaiaSystem.random(lengths, splines=splines, instrument=9000)
    system.write(tmp_path / "system")
    on_device("run", "lsqr", "--threads", 3, matrix="system", damp=5)
    x, summary = outcome(on_device)
    residual, gradient = system.residual_and_gradient(x)
    assert relative_error(gradient, 25 * x) < 1e-7
    assert summary["residual_norm"] == pytest.approx(np.linalg.norm(residual), rel=1e-12)


def test_ranks_without_rows_and_stars_without_enough(on_device, tmp_path):
    system = GaiaSystem.random([0, 200, 3, 0], instrument=5)
    system.write(tmp_path / "system")
    done = spread(on_device, 3)("run", "lsqr", matrix="system", precondition="none")
    x, summary = outcome(on_device)
    assert relative_error(x, dense_solution(*system.dense())) < 1e-8
    assert summary["undetermined_stars"] == 3
    assert "too few observations" in done.stderr


def test_a_checkpoint_moves_between_ranks_and_devices(on_device, feedhorn, tmp_path):
    system = GaiaSystem.random(ROWS_OF_STARS)
    system.write(tmp_path / "system")
    given = {"matrix": "system", "covariances": "1:33,20:60"}
    on_device("run", "lsqr", max_iterations=12, status=3, **given)
    right, whole = outcome(on_device)
    spread(on_device, 3)("run", "lsqr", max_iterations=5, checkpoint="state", status=3, **given)
    spread(feedhorn, 2)(
        "run", "lsqr", "--use", "device=cpu", max_iterations=12, resume="state", status=3, **given
    )
    x, summary = outcome(feedhorn)
    assert relative_error(x, right) < 1e-11
    for found, wanted in zip(
        summary["covariance_estimates"], whole["covariance_estimates"], strict=True
    ):
        assert found == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize(
    ("array", "at", "value", "saying"),
    [
        ("values", (41, 7), np.nan, "row 41: a value is not a finite number"),
        ("rhs", 659, np.inf, "row 659: a value is not a finite number"),
        ("attitude", 5, 6, "row 5: the attitude index 6 is out of range"),
        ("instrument", (9, 5), 40, "row 9: the instrument index 40 is out of range"),
        ("star_starts", 2, 1, "the stars' first rows must not decrease"),
        ("star_starts", 7, 600, "the stars' first rows must run from 0"),
        ("constraint_rhs", 1, np.nan, "constraint 1: its right-hand side is not finite"),
        ("constraint_entries", 4, (0, 103, 1), "constraint 0, column 103"),
    ],
)
def test_bad_values_are_refused(feedhorn, tmp_path, array, at, value, saying):
    system = GaiaSystem.random(ROWS_OF_STARS)
    getattr(system, array)[at] = value
    system.write(tmp_path / "system")
    feedhorn.refuses(
        "run", "lsqr", "--use", "device=cpu", matrix="system", saying="system: " + saying
    )


def test_bad_headers_are_refused(feedhorn, tmp_path):
    GaiaSystem.random(ROWS_OF_STARS).write(tmp_path / "system")
    whole = (tmp_path / "system").read_bytes()
    assert json.loads(feedhorn("inspect", "system", "--json").stdout)["observations"] == 660
    for content, saying in [
        (whole[:-1], "cut short"),
        (whole[:40], "cut short"),
        (whole[:16] + b"\2" + whole[17:], "version 2"),
        (whole[:24] + (2**62).to_bytes(8, "little") + whole[32:], "stars, but there must be"),
    ]:
        (tmp_path / "system").write_bytes(content)
        feedhorn.refuses("run", "lsqr", "--use", "device=cpu", matrix="system", saying=saying)


def test_the_mission_recovers_its_parallaxes(on_device, tmp_path):
    on_device("run", "astrometry", stars=600)
    x, summary = outcome(on_device, "astrometry")
    stars = read_stars(tmp_path / "astrometry-stars.csv")
    for name in ("parallax", "east", "motion_north"):
        deviations = (stars[name] - stars[f"true_{name}"]) / stars[f"{name}_error"]
        assert np.sqrt(np.mean(deviations**2)) == pytest.approx(1, abs=0.1)
    assert summary["unit_weight_error"] == pytest.approx(1, abs=0.01)
    assert summary["rows"] / 600 / 2 == pytest.approx(107, abs=5)
    assert "Parallax errors" in (tmp_path / "astrometry.html").read_text()

    spread(on_device, 3)("run", "astrometry", stars=600, system="system", output="ranks")
    assert relative_error(outcome(on_device, "ranks")[0], x) < 1e-9
    on_device("run", "lsqr", matrix="system")
    assert relative_error(outcome(on_device)[0], x) < 1e-9


def test_the_frame_is_all_that_the_observations_leave_open(feedhorn, tmp_path):
    feedhorn("run", "astrometry", stars=40, attitude_coefficients=8, system="system")
    matrix, _ = GaiaSystem.read(tmp_path / "system").dense()
    unknowns = matrix.shape[1]
    assert np.linalg.matrix_rank(matrix[:-6]) == unknowns - 6
    assert np.linalg.matrix_rank(matrix) == unknowns


def test_the_small_twin_of_the_benchmark(on_device):
    system = {"stars": 625, "attitude_coefficients": 3601, "pixel_columns": 31}
    stages = [{"plugin": name} for name in ("simulate-gaia", "arrange-system", "solve")]
    stages[0] |= system
    report = on_device.run(
        on_device.recipe(*stages, {"plugin": "write-solution", "prefix": "lsqr"})
    )
    _, summary = outcome(on_device)
    assert (summary["columns"], summary["iterations"]) == (34326, 18)
    assert summary["rhs_norm"] == pytest.approx(1363.728447, abs=1e-6)
    assert results(report, "solve")["largest_error"] < 3e-10


def test_the_benchmark_runs(on_device):
    command = [
        BUILD / "bin" / "feedhorn-bench",
        "lsqr-gaia",
        "--shrink",
        "20",
        "--set",
        "iterations=90",
    ]
    result = json.loads(subprocess.check_output([*command, "--device", on_device.device]))
    assert (result["iterations"], result["rows"]) == (90, 115200)
    assert result["error"] < 1e-10
