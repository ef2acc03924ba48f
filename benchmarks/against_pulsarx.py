#!/usr/bin/env python3
"""Time whole processes: the candidates of the case fldo, folded by Feedhorn and by PulsarX.

Both read the same filterbank and list, and make no figures or archives. PulsarX gets 64 bins and
sub-integrations of 1 s, its shortest, which is less work than Feedhorn's defaults.
Needs psrfold_fil2, and 82 MB of temporary space for each second.
"""

import argparse
import csv
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent.parent / "build" / "bin"
PULSAR_ROWS = slice(1, None, 16)
IDEAL_SNR = 30


def seconds_of(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return time.perf_counter() - start


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def export_case(arguments: argparse.Namespace, folder: Path) -> None:
    settings = ["--set", f"seconds={arguments.seconds}", "--device", "cpu"]
    seconds_of([str(PROGRAMS / "feedhorn-bench"), "fldo", "--export", ".", *settings], folder)
    lines = ["#id dm acc F0 F1 S/N"]
    for number, row in enumerate(rows_of(folder / "list.csv"), 1):
        lines.append(f"{number} {row['dm']} {row['accel_m_s2']} {1 / float(row['period_s'])} 0 0")
    (folder / "list.txt").write_text("\n".join(lines) + "\n")


def pulsarx_snrs(folder: Path) -> list[float]:
    (results,) = folder.glob("pulsarx*.cands")
    lines = results.read_text().splitlines()
    return [float(line.split()[-1]) for line in lines if line[:1].isdigit()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--psrfold", default="psrfold_fil2", help="its name, or its absolute path")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--threads", default="1")
    arguments = parser.parse_args()

    ours = [
        *(str(PROGRAMS / "feedhorn"), "run", "fldo", "input=survey.fil", "candidates=list.txt"),
        *("plots=0", "--threads", arguments.threads, "--use", "device=cpu"),
    ]
    # It insists on a template, which only archives would use.
    theirs = [
        *(arguments.psrfold, "--candfile", "list.txt", "--template", "list.txt", "-o", "pulsarx"),
        *("--noplot", "--noarch", "-n", "64", "-b", "64", "-L", "1", "--blocksize", "1"),
        *("-t", arguments.threads, "-f", "survey.fil"),
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export_case(arguments, folder)
        # Or Feedhorn's reader would have a core of its own.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(arguments.threads)])
        runs = [("feedhorn", seconds_of(ours, folder)), ("pulsarx", seconds_of(theirs, folder))]
        runs.append(("feedhorn", seconds_of(ours, folder)))
        snrs = {
            "feedhorn": [float(row["snr"]) for row in rows_of(folder / "fldo-candidates.csv")],
            "pulsarx": pulsarx_snrs(folder),
        }
    print(f"{'':9}{'seconds':>9}{'pulsarx / this':>16}")
    for program, seconds in runs:
        print(f"{program:9}{seconds:9.2f}{runs[1][1] / seconds:16.1f}")
    for program, values in snrs.items():
        pulsars = values[PULSAR_ROWS]
        print(
            f"{program:9}S/N of the pulsars {' '.join(f'{snr:.1f}' for snr in pulsars)}, or "
            f"{statistics.mean(pulsars) / IDEAL_SNR:.2f} of the ideal; "
            f"median of all {statistics.median(values):.1f}"
        )


if __name__ == "__main__":
    main()
