#!/usr/bin/env python3
"""Time feedhorn-bench and ducc's wgridder on the same arrays, threads and epsilon.

Needs NumPy and ducc0, built for this processor. Other options go to feedhorn-bench.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ducc0
import numpy as np
from numpy.typing import NDArray

BENCH = Path(__file__).resolve().parent.parent / "build" / "bin" / "feedhorn-bench"
LONG_RUN_SECONDS = 20

Array = NDArray[Any]
Result = dict[str, Any]


def relative_error(found: Array, right: Array) -> float:
    return float(np.linalg.norm(found - right) / np.linalg.norm(right))


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After a warm-up, unless one run is so long that warming up cannot matter."""
    times: list[float] = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[0] > LONG_RUN_SECONDS or repeats == 0:
            return times[0]
    return statistics.median(times[1:])


def run_ducc(folder: Path, ours: Result, repeats: int) -> Iterator[tuple[str, Result]]:
    case = json.loads((folder / "case.json").read_text())
    size, channels = case["size"], len(case["frequencies"])
    values = np.fromfile(folder / "values.c8", np.complex64).reshape(-1, channels)
    weights = np.fromfile(folder / "weights.f4", np.float32).reshape(-1, channels)
    uvw = np.fromfile(folder / "uvw.f8").reshape(-1, 3)
    # ducc's images are [x][y] and its signs differ; this makes its array ours, [y][x].
    common = {
        "uvw": np.column_stack([-uvw[:, 1], uvw[:, 0], uvw[:, 2]]),
        "freq": np.array(case["frequencies"]),
        "pixsize_x": case["pixel"],
        "pixsize_y": case["pixel"],
        "epsilon": ours["epsilon"],
        "nthreads": ours["threads"],
        "do_wgridding": True,
        "divide_by_n": False,
    }
    image = np.zeros((size, size), np.float32)
    if "grid" in ours:
        seconds = median_seconds(
            lambda: ducc0.wgridder.vis2dirty(vis=values, wgt=weights, dirty=image, **common),
            repeats,
        )
        right = np.fromfile(folder / "right_pixels.f8")
        error = relative_error(image.ravel()[case["checked_pixels"]], right)
        yield "grid", {"seconds": seconds, "error": error}
    if "degrid" in ours:
        image.fill(0)
        image.ravel()[case["source_pixels"]] = 1
        if not weights.all():
            common["mask"] = (weights > 0).view(np.uint8)
        seconds = median_seconds(
            lambda: ducc0.wgridder.dirty2vis(dirty=image, vis=values, **common), repeats
        )
        right = np.fromfile(folder / "right_samples.c16", np.complex128)
        error = relative_error(values[case["checked_rows"]].ravel(), right)
        yield "degrid", {"seconds": seconds, "error": error}


def describe(result: Result) -> str:
    parts = [
        f"{direction} {result[direction]['seconds']:.3f} s, error {result[direction]['error']:.1e}"
        for direction in ("grid", "degrid")
        if direction in result
    ]
    parts += [f"{name} {size / 1e9:.1f}e9" for name, size in result.get("peak_memory", {}).items()]
    return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("case", choices=["image-dense", "image-wide"])
    parser.add_argument("--devices", default="cpu", help="such as cpu,cuda")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write all results here")
    arguments, passed_on = parser.parse_known_args()

    results: dict[str, Result] = {}
    with tempfile.TemporaryDirectory() as folder:
        for device in arguments.devices.split(","):
            command = [str(BENCH), arguments.case, "--device", device]
            command += ["--repeats", str(arguments.repeats), *passed_on]
            command += [] if results else ["--export", folder]
            results[device] = json.loads(subprocess.check_output(command))
            print(device, describe(results[device]), flush=True)
        ours = dict(results)
        lanes = ducc0.misc.native_vector_lengths()[0]
        results["ducc"] = {"version": ducc0.__version__, "float_lanes": lanes}
        print(f"ducc {ducc0.__version__}, {lanes} floats a vector", flush=True)
        for direction, peer in run_ducc(Path(folder), results[device], arguments.repeats):
            results["ducc"][direction] = peer
            ratios = [
                f"{peer['seconds'] / r[direction]['seconds']:.1f}x on {d}" for d, r in ours.items()
            ]
            print("ducc", describe({direction: peer}), "- we are", ", ".join(ratios), flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
