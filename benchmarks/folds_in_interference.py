#!/usr/bin/env python3
"""Runs fldo on seeded beams with each kind of interference, at blank periods and at pulsars."""

import argparse
import csv
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from interference_kinds import HELD_OUT, TUNED
from simulated_beam import Beam

SECONDS, CHANNELS, BLANKS, THRESHOLD, IDEAL_SNR = 60, 128, 40, 8, 20
PERIOD_RANGES = ((0.003, 0.01), (0.03, 0.1), (0.3, 1.0), (1.5, 4.0))
Row = tuple[float, float]


def fold(arguments: argparse.Namespace, beam: Beam, rows: list[Row]) -> np.ndarray:
    """The S/N of each period and DM."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        beam.write(folder / "beam.fil")
        lines = [f"{period!r},{dm!r},0" for period, dm in rows]
        (folder / "list.csv").write_text("\n".join(["period_s,dm,accel_m_s2", *lines]) + "\n")
        words = ["run", "fldo", "input=beam.fil", "candidates=list.csv", "plots=0"]
        command = [arguments.program.resolve(), *words, *arguments.settings]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with (folder / "fldo-candidates.csv").open() as file:
            return np.array([float(row["snr"]) for row in csv.DictReader(file)])


def survey(arguments: argparse.Namespace, kind: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The S/N of the blank periods, and of the pulsars. Every kind gets the same pulsars."""
    beam = Beam(seed, SECONDS, CHANNELS)
    blanks = [(beam.log_uniform(0.002, 5), beam.log_uniform(10, 300)) for _ in range(BLANKS)]
    pulsars = [(beam.log_uniform(*periods), beam.log_uniform(20, 150)) for periods in PERIOD_RANGES]
    duties = [beam.log_uniform(0.02, 0.06) + 5e-4 / period for period, _ in pulsars]
    (TUNED | HELD_OUT)[kind](beam)
    blank_snrs = fold(arguments, beam, blanks)
    for (period, dm), duty in zip(pulsars, duties, strict=True):
        beam.add_pulsar(period, dm, duty, IDEAL_SNR)
    # A search gives the period only to a part of a turn over the file.
    starts = [(period + 0.3 * period**2 / SECONDS, dm) for period, dm in pulsars]
    return blank_snrs, fold(arguments, beam, starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[1] / "build/bin/feedhorn"
    parser.add_argument("--program", type=Path, default=default)
    parser.add_argument("--kinds", nargs="+", choices=TUNED | HELD_OUT, default=[*HELD_OUT])
    parser.add_argument("--seeds", nargs="+", type=int, default=[201, 202, 203])
    parser.add_argument("--settings", nargs="+", default=[], help="for fldo, such as flag=false")
    arguments = parser.parse_args()
    ranges = " | ".join(f"{low:g}-{high:g} s" for low, high in PERIOD_RANGES)
    print(f"| Kind | Blank periods above {THRESHOLD} | Highest | {ranges} |")
    print("|---" * (3 + len(PERIOD_RANGES)) + "|")
    for kind in arguments.kinds:
        results = [survey(arguments, kind, seed) for seed in arguments.seeds]
        blanks = np.concatenate([result[0] for result in results])
        means = " | ".join(f"{snr:.1f}" for snr in np.mean([result[1] for result in results], 0))
        above = f"{(blanks > THRESHOLD).sum()} of {len(blanks)}"
        print(f"| {kind} | {above} | {blanks.max():.1f} | {means} |", flush=True)


if __name__ == "__main__":
    main()
