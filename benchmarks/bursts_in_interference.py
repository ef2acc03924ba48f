#!/usr/bin/env python3
"""How many bursts of S/N 12 the recipe `search` finds in interference, and what else it lists.

Each beam has 30 s of 256 channels and 14 bursts: DM 50 to 600, 1 to 16 ms wide, a third of them
scattered and a third in half of the band. Further words, such as flag=false, go to the recipe.
"""

import argparse
import csv
import subprocess
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from interference_kinds import HELD_OUT, TUNED, Kind
from simulated_beam import Beam

SNR = 12
FALSE_SNR = 8


@dataclass
class Burst:
    time: float
    dm: float
    width: float
    lag: float  # in the middle of its band, for a unit of DM


@dataclass
class Score:
    snrs: list[float] = field(default_factory=list)  # zero for a burst that was missed
    false: int = 0
    minutes: float = 0

    def add(self, other: "Score") -> None:
        self.snrs += other.snrs
        self.false += other.false
        self.minutes += other.minutes

    def row(self, name: str) -> str:
        found = [snr for snr in self.snrs if snr > 0]
        return (
            f"| {name} | {len(found)} of {len(self.snrs)} "
            f"| {sum(found) / max(len(found), 1) / SNR:.3f} | {self.false / self.minutes:.1f} |"
        )


def add_bursts(beam: Beam) -> list[Burst]:
    bursts = []
    for i, slot in enumerate(np.arange(0.3, beam.seconds - 2, 2)):
        time = slot + beam.random.uniform(0, 1)
        dm = beam.random.uniform(50, 600)
        width = beam.log_uniform(1e-3, 16e-3)
        spectrum = np.ones(beam.channels)
        if i % 3 == 1:
            spectrum[: beam.channels // 2] = 0
            spectrum = np.roll(spectrum, -beam.random.integers(beam.channels // 2))
        beam.add_burst(time, dm, width, SNR, spectrum, tail=width if i % 3 == 2 else 0)
        bursts.append(Burst(time, dm, width, float(np.average(beam.lags, weights=spectrum))))
    return bursts


def is_of(row: dict[str, float], burst: Burst, sweep: float) -> bool:
    """Whether the two tracks cross in the burst's band, and stay close."""
    tilt = row["dm"] - burst.dm
    slack = 3 * burst.width + 3e-3
    return abs(row["time_s"] - burst.time + tilt * burst.lag) < slack > abs(tilt) * sweep / 4


def score_of(name: str, kind: Kind, seed: int, command: list[str], folder: Path) -> Score:
    beam = Beam(zlib.crc32(f"{name} {seed}".encode()))
    bursts = add_bursts(beam)
    kind(beam)
    beam.write(folder / "beam.fil")
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with (folder / "search-candidates.csv").open() as file:
        rows = [
            {key: float(cell or "nan") for key, cell in r.items()} for r in csv.DictReader(file)
        ]
    score = Score(minutes=beam.seconds / 60)
    for burst in bursts:
        best = next((row for row in rows if is_of(row, burst, beam.lags[-1])), None)
        score.snrs.append(best["snr"] if best else 0)
        rows = [row for row in rows if row is not best]
    score.false = sum(row["snr"] > FALSE_SNR for row in rows)
    return score


def main() -> None:
    kinds = TUNED | HELD_OUT
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[1] / "build/bin/feedhorn"
    parser.add_argument("--program", type=Path, default=default)
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=list(HELD_OUT))
    parser.add_argument("--seeds", nargs="+", type=int, default=[501, 502, 503, 504])
    options, words = parser.parse_known_args()
    command = [str(options.program.resolve()), "run", "search", "input=beam.fil", "dm_max=700"]
    print("| Interference | Bursts found | Their S/N over the ideal | False a minute |")
    print("|---|---|---|---|")
    total = Score()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.kinds:
            score = Score()
            for seed in options.seeds:
                score.add(score_of(name, kinds[name], seed, command + words, Path(folder)))
            print(score.row(name), flush=True)
            total.add(score)
    print(total.row("All"))


if __name__ == "__main__":
    main()
