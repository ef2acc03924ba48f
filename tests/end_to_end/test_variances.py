"""LSQR's variances and covariances, against the dense inverse."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from linear_systems import GaiaSystem, outcome, random_problem, read_market, solve, spread

METHODS = ["exact", "sampled"]


def inverse_of(matrix, damp=0):
    """From a QR factorisation, which does not square the condition number."""
    whole = np.vstack([matrix, damp * np.eye(matrix.shape[1])])
    root = np.linalg.inv(np.linalg.qr(whole, mode="r"))
    return root @ root.T


def variances_in(folder):
    return [read_market(folder / f"lsqr-variance-{end}.mtx") for end in ("estimates", "errors")]


def covariances_in(summary):
    return [pair["estimate"] for pair in summary["covariance_estimates"]]


def assert_within_errors(folder, right):
    found, errors = variances_in(folder)
    assert np.all(abs(found - right) <= 6 * errors + 1e-7 * right)
    return found, errors


@pytest.mark.parametrize(("ranks", "damp"), [(1, 0), (1, 0.5), (3, 0.5)])
def test_exact_by_default(on_device, tmp_path, ranks, damp):
    matrix, rhs = random_problem(150, 53)
    matrix *= np.logspace(-3, 3, 53)
    wishes = {"variances": True, "covariances": "1:2,53:3,7:7", "damp": damp}
    _, summary = solve(spread(on_device, ranks), matrix, rhs, **wishes)
    inverse = inverse_of(matrix, damp)
    found, errors = variances_in(tmp_path)
    assert found == pytest.approx(np.diag(inverse), rel=1e-10, abs=0)
    assert not errors.any()
    assert covariances_in(summary) == pytest.approx(inverse[[0, 52, 6], [1, 2, 6]], rel=1e-8, abs=0)
    assert summary["variances"]["method"] == "exact"


@pytest.mark.parametrize("name", ["illc1033", "well1850", "ash219"])
def test_published_problems(feedhorn, test_data, tmp_path, name):
    matrix, rhs = (test_data / "lsqr" / f"{name}{end}.mtx" for end in ("", "_b"))
    feedhorn("run", "lsqr", matrix=matrix, rhs=rhs, variances=True)
    right = np.diag(inverse_of(read_market(matrix)))
    assert variances_in(tmp_path)[0] == pytest.approx(right, rel=1e-7)


def test_a_condition_number_that_normal_equations_cannot_bear(feedhorn, tmp_path):
    matrix = np.vander(np.linspace(0, 1, 60), 15)
    assert np.linalg.cond(matrix) > 1e10
    solve(feedhorn, matrix, matrix.sum(axis=1), "--threads", 3, variances=True)
    assert variances_in(tmp_path)[0] == pytest.approx(np.diag(inverse_of(matrix)), rel=1e-4)


@pytest.mark.parametrize("damp", [0, 2])
def test_samples_are_unbiased_and_scatter_as_stated(on_device, tmp_path, damp):
    """Blocks that share nothing give independent estimates."""
    block, _ = random_problem(6, 3, density=1)
    matrix = np.kron(np.eye(300), block * [1, 10, 100])
    wishes = {"variances": True, "variance_method": "sampled", "variance_samples": 100}
    _, summary = solve(on_device, matrix, np.ones(1800), damp=damp, **wishes)
    found, errors = assert_within_errors(tmp_path, np.diag(inverse_of(matrix, damp)))
    right = np.diag(inverse_of(block * [1, 10, 100], damp))
    found, errors = found.reshape(300, 3), errors.reshape(300, 3)
    assert np.all(abs(found.mean(axis=0) - right) < 4 * errors.mean(axis=0) / np.sqrt(300))
    assert found.std(axis=0) == pytest.approx(errors.mean(axis=0), rel=0.2)
    assert summary["variances"]["largest_relative_error"] == pytest.approx((errors / found).max())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_gaia_system_with_constraints(on_device, tmp_path, method, ranks):
    if on_device.device == "cuda" and ranks > 1 and method == "sampled":
        pytest.skip("ranks that share a GPU take turns, which costs milliseconds an iteration")
    system = GaiaSystem.random([40, 120, 9, 61], instrument=5)
    system.write(tmp_path / "system")
    wishes = {"variances": True, "covariances": "1:18,40:18,3:50", "variance_method": method}
    spread(on_device, ranks)("run", "lsqr", matrix="system", variance_samples=60, damp=1, **wishes)
    inverse = inverse_of(system.dense()[0], 1)
    assert_within_errors(tmp_path, np.diag(inverse))
    right = inverse[[0, 39, 2], [17, 17, 49]]
    assert covariances_in(outcome(on_device)[1]) == pytest.approx(right, rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_undetermined_unknowns_have_infinite_variances(on_device, tmp_path, method):
    matrix, rhs = random_problem(80, 20, density=0.5)
    matrix[:, 2] = 0
    matrix[:, 17] = matrix[:, 5] / 3 - 1e-3 * matrix[:, 9]
    wishes = {"variances": True, "covariances": "1:2,1:6", "variance_method": method}
    _, summary = solve(on_device, matrix, rhs, **wishes)
    found, errors = variances_in(tmp_path)
    free = np.isinf(found)
    assert np.flatnonzero(free).tolist() == [2, 5, 9, 17]
    inverse = np.linalg.pinv(matrix) @ np.linalg.pinv(matrix).T
    assert np.all((abs(found - np.diag(inverse)) <= 6 * errors + 1e-9 * found)[~free])
    assert covariances_in(summary) == [pytest.approx(inverse[0, 1], rel=1e-5), None]
    assert summary["variances"]["undetermined"] == 4


@pytest.mark.parametrize("method", METHODS)
def test_damping_determines_a_wide_system(feedhorn, tmp_path, method):
    matrix, rhs = random_problem(20, 45)
    solve(feedhorn, matrix, rhs, damp=1e-3, variances=True, variance_method=method)
    assert_within_errors(tmp_path, np.diag(inverse_of(matrix, 1e-3)))


def test_without_convergence_samples_give_no_number(feedhorn, tmp_path):
    wishes = {"variances": True, "variance_method": "sampled", "max_iterations": 3}
    solve(feedhorn, *random_problem(60, 20), status=3, **wishes)
    assert np.isnan(variances_in(tmp_path)).all()


def test_sampling_goes_on_after_a_signal_on_other_ranks(feedhorn, tmp_path):
    GaiaSystem.random([40, 120, 9, 61], instrument=5).write(tmp_path / "system")
    words = ["run", "lsqr", "--use", "device=cpu", "matrix=system", "variances=true"]
    words += ["covariances=1:18", "variance_method=sampled"]

    def samples():
        if not (tmp_path / "state").exists():
            return 0
        return json.loads(feedhorn("inspect", "state", "--json").stdout).get("variance_samples", 0)

    saving = {"checkpoint": "state", "checkpoint_interval": "0s", "variance_samples": 10**9}
    with subprocess.Popen(feedhorn.command(*words, **saving), cwd=tmp_path) as process:
        while samples() == 0 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM
    total = samples() + 3
    feedhorn(*words, variance_samples=total)
    right, whole = variances_in(tmp_path), outcome(feedhorn)[1]
    spread(feedhorn, 2)(*words, variance_samples=total, resume="state")
    summary = outcome(feedhorn)[1]
    assert np.allclose(variances_in(tmp_path), right, rtol=1e-2, atol=0)
    assert covariances_in(summary) == covariances_in(whole)
    assert summary["variances"]["passes"] < whole["variances"]["passes"]


def test_a_dense_inverse_past_the_budget_is_not_made(feedhorn, tmp_path):
    matrix, rhs = np.diag(np.arange(1.0, 2001)), np.ones(2000)
    given = {"variances": True, "memory": "20MB"}
    _, summary = solve(feedhorn, matrix, rhs, "--use", "device=cpu", **given)
    assert summary["variances"]["method"] == "sampled"
    assert variances_in(tmp_path)[0] == pytest.approx(np.diag(matrix) ** -2, rel=1e-9)
    words = ["run", "lsqr", "--use", "device=cpu", "matrix=a.mtx", "rhs=b.mtx"]
    feedhorn.refuses(*words, variance_method="exact", saying="variance_method=sampled", **given)


def test_earlier_variances_are_not_left_beside_a_new_solution(feedhorn, tmp_path):
    solve(feedhorn, *random_problem(30, 10), variances=True)
    solve(feedhorn, *random_problem(30, 10, seed=2))
    left = sorted(path.name for path in tmp_path.glob("lsqr-variance*"))
    assert left == [f"lsqr-variance-{end}.mtx.previous" for end in ("errors", "estimates")]
