#!/usr/bin/env python3
"""Measure feedhorn-bench under mpirun on one node's CPUs. Other options go to feedhorn-bench."""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent.parent / "build" / "bin" / "feedhorn-bench"

Result = dict[str, Any]


class Bench:
    def __init__(self, cores: int, passed_on: list[str]) -> None:
        self.cores = cores
        self.passed_on = passed_on

    def run(self, case: str, ranks: int, threads: int = 1, **options: object) -> Result:
        command = ["mpirun", "-n", str(ranks), "--oversubscribe", "--bind-to", "none"]
        command += [str(BENCH), case, "--device", "cpu", "--threads", str(threads)]
        command += [f"--{name}={value}" for name, value in options.items()]
        result: Result = json.loads(subprocess.check_output(command + self.passed_on))
        return result

    def doublings(self) -> list[int]:
        return [2**power for power in range(self.cores.bit_length())]


def show(label: str, result: Result) -> None:
    scheme = result["backends"]["gridder"]["scheme"]
    for direction in ("grid", "degrid"):
        if direction in result:
            part = result[direction]
            print(
                f"{label:24}{direction:7}{scheme['strategy']:12}{part['seconds']:8.3f} s"
                f"{part['bytes_sent'] / 1e9:9.3f} GB sent"
                f"{result['peak_memory']['host_bytes'] / 1e9:7.2f} GB a rank"
                f"  error {part['error']:.1e}  grid {scheme['grid'][0]} x {scheme['planes']}"
                f"  lines {scheme['occupied_lines']:.3f}  tiles {scheme['occupied_tiles']:.4f}",
                flush=True,
            )


def strategies(bench: Bench) -> None:
    show(f"1 rank, {bench.cores} threads", bench.run("image-ranks", 1, bench.cores))
    label = f"{bench.cores} ranks"
    for strategy in ("auto", "planes"):
        show(label, bench.run("image-ranks", bench.cores, strategy=strategy))
    show(
        label,
        bench.run("image-ranks", bench.cores, strategy="slab-reduce", repeats=1, direction="grid"),
    )


def reduce(bench: Bench) -> None:
    results = {
        name: bench.run("reduce", bench.cores, reduce=name) for name in ("mpi-ireduce", "shm-ring")
    }
    for kind in ("to_root", "to_all", "scatter"):
        mpi, ring = (result[kind]["seconds"] for result in results.values())
        print(
            f"{kind:8} mpi-ireduce {mpi:.3f} s  shm-ring {ring:.3f} s  {mpi / ring:.1f}x",
            flush=True,
        )


def scaling(bench: Bench) -> None:
    quick = {"shrink": 2, "repeats": 1, "direction": "grid"}
    for ranks in bench.doublings():
        show(f"strong, {ranks} ranks", bench.run("image-ranks", ranks, 1, **quick))
    for ranks in bench.doublings():
        show(
            f"weak, {ranks} ranks",
            bench.run("image-ranks", ranks, 1, integration=64 / ranks, **quick),
        )


def memory(bench: Bench) -> None:
    for ranks in (1, 8):
        options = {"shrink": 2, "repeats": 0, "direction": "grid", "strategy": "rows"}
        show(
            f"{ranks} ranks",
            bench.run("image-wide", ranks, max(1, bench.cores // ranks), **options),
        )


def main() -> None:
    parts = {part.__name__: part for part in (strategies, reduce, scaling, memory)}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    arguments, passed_on = parser.parse_known_args()
    parts[arguments.part](Bench(arguments.cores, passed_on))


if __name__ == "__main__":
    main()
