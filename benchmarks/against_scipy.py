#!/usr/bin/env python3
"""Time an LSQR iteration beside SciPy's on one core, or beside cuSPARSE's two products on a GPU.

Needs NumPy and SciPy (1.12 or later writes the files quickly), and CuPy for the GPU.
"""

import argparse
import ctypes
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

PROGRAMS = Path(__file__).resolve().parent.parent / "build" / "bin"
ITERATIONS = 8

Matrix = Any
Vector = Any


def by_rows(columns: NDArray[Any], width: int) -> Matrix:
    values = np.random.default_rng(1).uniform(-1, 1, columns.size)
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    matrix = scipy.sparse.csr_matrix((values, columns.ravel(), starts), (len(columns), width))
    matrix.sum_duplicates()
    return matrix


def gaia(shrink: int) -> Matrix:
    """The sizes and the spread of indices of the case lsqr-gaia."""
    stars = 40000 // shrink**2
    splines, pixels = round(230489 / shrink**2), max(1, round(1966 / shrink**2))
    rows, block = 1152 * stars, 62 * pixels + 8184
    rng = np.random.default_rng(2)
    a, field, detector, pixel, direction = (
        rng.integers(0, count, rows, np.int32) for count in (splines - 3, 2, 62, pixels, 2)
    )
    first = 5 * stars + 3 * splines
    view = 62 * field + detector
    scan = first + 186 + direction * block
    large_scale = scan + 62 * pixels + 3 * (22 * view + 22 * a // splines)
    star = 5 * (np.arange(rows, dtype=np.int32) // 1152)
    columns = [star + j for j in range(5)]
    columns += [5 * stars + axis * splines + a + j for axis in range(3) for j in range(4)]
    columns += [first + detector, first + 62 + view, scan + pixels * detector + pixel]
    columns += [large_scale + j for j in range(3)]
    return by_rows(np.stack(columns, axis=1), first + 186 + 2 * block)


def scattered(shrink: int) -> Matrix:
    rows = 48_000_000 // shrink**2
    columns = np.random.default_rng(3).integers(0, rows // 4, (rows, 10), np.int32)
    return by_rows(np.sort(columns), rows // 4)


def stencil(shrink: int) -> Matrix:
    side = 9600 // shrink
    centres = np.arange(side * side, dtype=np.int32)[:, None]
    return by_rows(
        centres + np.array([0, side - 1, side, side + 1, 2 * side], np.int32), side * (side + 2)
    )


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def scipy_seconds(matrix: Matrix, rhs: NDArray[Any]) -> float:
    """The median time between the starts of LSQR's iterations."""
    starts: list[float] = []

    def multiply(x: NDArray[Any]) -> Any:  # noqa: ANN401
        starts.append(time.perf_counter())
        return matrix @ x

    transposed = matrix.T
    timed = scipy.sparse.linalg.LinearOperator(matrix.shape, multiply, transposed.dot, dtype=float)
    scipy.sparse.linalg.lsqr(timed, rhs, atol=0, btol=0, iter_lim=ITERATIONS)
    return float(np.median(np.diff(starts)))


def cusparse_product(matrix: Matrix, x: Vector, y: Vector, transposed: bool) -> Callable[[], None]:
    """Queues y += A x. As in a C program, all that can be prepared is prepared once."""
    import cupy
    import cupyx.cusparse

    library = ctypes.CDLL("libcusparse.so.12")
    pointer, double, default_algorithm = ctypes.c_void_p, 1, 0
    one = ctypes.byref(ctypes.c_double(1))
    described = [cupyx.cusparse.SpMatDescriptor.create(matrix)]
    described += [cupyx.cusparse.DnVecDescriptor.create(vector) for vector in (x, y)]
    a, given, found = (pointer(descriptor.desc) for descriptor in described)
    handle = pointer(cupy.cuda.device.get_cusparse_handle())
    words = (handle, int(transposed), one, a, given, one, found, double, default_algorithm)

    def call(function: str, last: object) -> None:
        # Naming `described` here also keeps the descriptors alive.
        if status := getattr(library, function)(*words, last):
            raise SystemExit(f"{function} gave status {status} for {described[0]}")

    size = ctypes.c_size_t()
    call("cusparseSpMV_bufferSize", ctypes.byref(size))
    scratch = cupy.cuda.alloc(size.value + 1)
    call("cusparseSpMV_preprocess", pointer(scratch.ptr))
    return lambda: call("cusparseSpMV", pointer(scratch.ptr))


def cusparse_seconds(matrix: Matrix, rhs: NDArray[Any]) -> float:
    """The two products and one wait, as we time ours, with the faster way to transpose."""
    import cupy
    import cupyx.scipy.sparse

    on_gpu = cupyx.scipy.sparse.csr_matrix(matrix)
    transpose = on_gpu.T.tocsr()
    x, y, t = (cupy.asarray(vector) for vector in (matrix.T @ rhs, rhs, np.zeros(matrix.shape[1])))
    forward = cusparse_product(on_gpu, x, y, False)

    def pair_seconds(backward: Callable[[], None]) -> float:
        def pair() -> None:
            forward()
            backward()
            cupy.cuda.runtime.deviceSynchronize()

        return float(np.median([seconds_of(pair) for _ in range(100)]))

    called = pair_seconds(cusparse_product(on_gpu, y, t, True))
    stored = pair_seconds(cusparse_product(transpose, y, t, False))
    print(f"  cuSPARSE: transposed call {1e3 * called:.3f} ms, stored {1e3 * stored:.3f} ms")
    return min(called, stored)


def general_seconds(folder: Path, options: list[str], iterations: int) -> dict[str, float]:
    stages = [
        {"plugin": "read-system", "matrix": "a.mtx", "rhs": "b.mtx"},
        {"plugin": "arrange-system"},
        {"plugin": "solve", "fixed_iterations": iterations},
        {"plugin": "write-solution", "prefix": "x"},
    ]
    (folder / "recipe.json").write_text(json.dumps({"feedhorn": 1, "stages": stages}))
    command = [str(PROGRAMS / "feedhorn"), "run", "recipe.json", "--report", "report.json"]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr.decode())
    report = json.loads((folder / "report.json").read_text())
    solver = report["backends"]["solver"]
    return {
        "iteration": solver["results"]["seconds_per_iteration"],
        # There is one more pair at the start, and one for the true residual.
        "products": solver["phases"]["products"] / (solver["results"]["iterations"] + 2),
        "parse": report["stages"][0]["phases"]["parse"],
    }


def gaia_seconds(shrink: int, options: list[str]) -> float:
    command = [str(PROGRAMS / "feedhorn-bench"), "lsqr-gaia", "--shrink", str(shrink), *options]
    result = json.loads(subprocess.check_output([*command, "--set", "iterations=25"]))
    return float(result["seconds_per_iteration"])


def compare(
    folder: Path, matrix: Matrix, rhs: NDArray[Any], device: str, gaia_shrink: int | None
) -> None:
    on_cpu = device == "cpu"
    threads = ["--threads", "1"] if on_cpu else []
    theirs = (scipy_seconds if on_cpu else cusparse_seconds)(matrix, rhs)
    ours = general_seconds(
        folder, ["--use", f"device={device}", *threads], ITERATIONS if on_cpu else 1000
    )
    rate = (folder / "a.mtx").stat().st_size / ours.pop("parse") / 1e6
    if gaia_shrink is not None:
        ours["iteration of the Gaia operator"] = gaia_seconds(
            gaia_shrink, ["--device", device, *threads]
        )
    print(f"  {'SciPy, iteration' if on_cpu else 'cuSPARSE, products'}: {1e3 * theirs:.3f} ms")
    for name, seconds in ours.items():
        print(f"  ours, {name}: {1e3 * seconds:.3f} ms ({theirs / seconds:.2f}x)")
    print(f"  parsed {rate:.0f} MB/s", flush=True)


def main() -> None:
    makers = {"gaia": gaia, "scattered": scattered, "stencil": stencil}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default=",".join(makers))
    parser.add_argument("--devices", default="cpu", help="such as cpu,cuda")
    parser.add_argument("--shrink", type=int, default=4, help="N squared times fewer rows")
    arguments = parser.parse_args()

    for case in arguments.cases.split(","):
        matrix = makers[case](arguments.shrink)
        rhs = np.random.default_rng(4).normal(size=matrix.shape[0])
        print(f"{case}: {matrix.shape[0]} x {matrix.shape[1]}, {matrix.nnz} entries", flush=True)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            scipy.io.mmwrite(folder / "a.mtx", matrix, precision=6, symmetry="general")
            scipy.io.mmwrite(folder / "b.mtx", rhs[:, None], precision=6)
            for device in arguments.devices.split(","):
                compare(folder, matrix, rhs, device, arguments.shrink if case == "gaia" else None)


if __name__ == "__main__":
    main()
