#!/usr/bin/env python3
"""Time whole processes: a Measurement Set to images, by Feedhorn and by WSClean.

Both get the same threads, accuracy, weights and CLEAN settings.
Needs wsclean, NumPy and Astropy.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.io import fits

FEEDHORN = Path(__file__).resolve().parent.parent / "build" / "bin" / "feedhorn"


def commands_for(arguments: argparse.Namespace) -> dict[str, list[str]]:
    measurement_set = str(arguments.input.resolve())
    size, scale, threads = str(arguments.size), str(arguments.arcsec), str(arguments.threads)
    ours: list[str] = []
    theirs: list[str] = []
    if arguments.clean:
        ours = ["niter=20000", "mgain=0.8", "auto_mask=5", "auto_threshold=1"]
        theirs = ["-niter", "20000", "-mgain", "0.8", "-auto-mask", "5", "-auto-threshold", "1"]
        theirs.append("-no-update-model-required")
    if arguments.clean == "multiscale":
        ours.append("multiscale=true")
        theirs.append("-multiscale")
    commands = {
        "wsclean": [
            *("wsclean", "-use-wgridder", "-wgridder-accuracy", "1e-4", "-no-small-inversion"),
            *("-make-psf", "-weight", "briggs", "0", "-weighting-rank-filter", "0"),
            *("-j", threads, "-temp-dir", ".", "-name", "wsclean", *theirs),
            *("-size", size, size, "-scale", f"{scale}asec", measurement_set),
        ]
    }
    for device in arguments.devices.split(","):
        commands[device] = [
            *(str(FEEDHORN), "run", "image", f"input={measurement_set}", f"output={device}"),
            *(f"size={size}", f"scale={scale}arcsec", "--threads", threads),
            *("--use", f"device={device}", *ours),
        ]
    return commands


def seconds_of(command: list[str], folder: str) -> float:
    # WSClean refuses to run beside a threaded OpenBLAS.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return time.perf_counter() - start


def difference(folder: str, name: str, product: str) -> float:
    """Relative L2 difference from WSClean's image."""
    ours, theirs = (fits.getdata(f"{folder}/{n}-{product}.fits") for n in (name, "wsclean"))
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def describe_clean(folder: str, name: str) -> str:
    model, residual = (fits.getdata(f"{folder}/{name}-{p}.fits") for p in ("model", "residual"))
    return f"  model {model.sum():.4g} Jy, residual rms {residual.std():.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--arcsec", type=float, required=True, help="the pixel scale")
    parser.add_argument("--clean", choices=["points", "multiscale"])
    parser.add_argument("--devices", default="cpu", help="such as cpu,cuda")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--repeats", type=int, default=3, help="after one run to warm up; 0 times just that run"
    )
    arguments = parser.parse_args()

    commands = commands_for(arguments)
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            {name: seconds_of(command, folder) for name, command in commands.items()}
            for _ in range(arguments.repeats + 1)
        ]
        medians = {
            name: statistics.median(r[name] for r in rounds[1:] or rounds) for name in commands
        }
        print(f"{'':9}{'seconds':>9}{'wsclean / this':>16}{'dirty differs':>15}{'psf differs':>13}")
        for name, seconds in medians.items():
            dirty, psf = (difference(folder, name, product) for product in ("dirty", "psf"))
            ratio = medians["wsclean"] / seconds
            cleaned = describe_clean(folder, name) if arguments.clean else ""
            print(f"{name:9}{seconds:9.2f}{ratio:16.1f}{dirty:15.1e}{psf:13.1e}{cleaned}")


if __name__ == "__main__":
    main()
