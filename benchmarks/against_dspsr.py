#!/usr/bin/env python3
"""Time whole processes on one core: GUPPI raw to a folded archive, by Feedhorn and by DSPSR.

The file is like that of `feedhorn-bench coherent`. Each program also folds a short one, which
tells its start-up from its pace. Needs dspsr, NumPy and Astropy.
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
from numpy.typing import NDArray

FEEDHORN = Path(__file__).resolve().parent.parent / "build" / "bin" / "feedhorn"

CENTRE_MHZ, WIDTH_MHZ, DM, PERIOD, BINS, DAY = 820.0, 1.5625, 71.02, 1.558e-3, 512, 60000
# Exactly 8 turns, so that a tile can be dispersed around its ends and then repeated.
TILE = 19475
BLOCK = 8 * TILE
USUAL_OPTIONS = "-Z simd -x 16384 -U 32"


def channel_tile(centre: float, rng: np.random.Generator) -> NDArray[np.int8]:
    """Noise and a dispersed, polarised pulse, as [time, polarisation, part]."""
    turns = np.arange(TILE) / (WIDTH_MHZ * 1e6 * PERIOD) % 1
    pulse = 2 * np.exp(-0.25 * ((turns - 0.5) / 0.01) ** 2) * (rng.normal(size=(TILE, 2)) @ [1, 1j])
    offset = np.fft.fftfreq(TILE) * WIDTH_MHZ
    plasma = np.exp(2j * np.pi * 1e6 / 2.41e-4 * DM * offset**2 / (centre**2 * (centre + offset)))
    values = np.outer(np.fft.ifft(np.fft.fft(pulse) * plasma), [0.8, 0.6 * np.exp(1j)])
    parts = np.stack([values.real, values.imag], axis=-1) + rng.normal(size=(TILE, 2, 2))
    codes: NDArray[np.int8] = np.rint(12 * parts).clip(-127, 127).astype(np.int8)
    return codes


def write_raw(path: Path, channels: int, seconds: float) -> None:
    rng = np.random.default_rng(1)
    centres = CENTRE_MHZ + WIDTH_MHZ * (np.arange(channels) - (channels - 1) / 2)
    data = b"".join(channel_tile(f, rng).tobytes() * (BLOCK // TILE) for f in centres)
    cards: dict[str, object] = {
        **{"BACKEND": "GUPPI", "TELESCOP": "GBT", "FRONTEND": "Rcvr_800", "SRC_NAME": "SIMULATED"},
        **{"RA_STR": "00:00:00.0", "DEC_STR": "+00:00:00.0", "PKTFMT": "1SFA", "FD_POLN": "LIN"},
        **{"OBSFREQ": CENTRE_MHZ, "OBSBW": channels * WIDTH_MHZ, "CHAN_BW": WIDTH_MHZ},
        **{"OBSNCHAN": channels, "NPOL": 4, "NBITS": 8, "TBIN": 1e-6 / WIDTH_MHZ, "OVERLAP": 0},
        **{"STT_IMJD": DAY, "STT_SMJD": 0, "STT_OFFS": 0},
        **{"BLOCSIZE": len(data), "PKTSIZE": 8 * channels * 4},
    }
    with path.open("wb") as file:
        # DSPSR needs two blocks.
        for block in range(max(2, round(seconds * WIDTH_MHZ * 1e6 / BLOCK))):
            cards["PKTIDX"] = block * BLOCK // 8
            lines = [f"{key:<8}= {value!r}" for key, value in cards.items()] + ["END"]
            file.write("".join(line.ljust(80) for line in lines).encode())
            file.write(data)


def command_for(name: str, dspsr: str, raw: str) -> list[str]:
    """A name is feedhorn, or options of dspsr. Both write folded.ar."""
    if name == "feedhorn":
        return [
            *(str(FEEDHORN), "run", "fold", "--use", "device=cpu", "--threads", "1"),
            "flag=false",  # DSPSR flags nothing by default
            *(f"input={raw}", f"dm={DM}", f"period={PERIOD}", f"nbin={BINS}", "subint=1h"),
        ]
    return [
        *(dspsr, *name.split(), "-q", "-D", str(DM), "-c", str(PERIOD), "-cepoch", str(DAY)),
        *("-b", str(BINS), "-d", "4", "-a", "PSRFITS", "-e", "ar", "-O", "folded", raw),
    ]


class Run:
    def __init__(self, command: list[str], folder: Path) -> None:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        self.seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
        row = fits.getdata(folder / "folded.ar", "SUBINT", memmap=False)[0]
        (folder / "folded.ar").unlink()
        scales, offsets = (row[key].reshape(4, -1, 1) for key in ("DAT_SCL", "DAT_OFFS"))
        profiles = row["DATA"].reshape(4, -1, BINS) * scales.astype(float) + offsets
        self.profiles = profiles / profiles[:2].mean()
        self.samples = row["TSUBINT"] * WIDTH_MHZ * 1e6 * profiles.shape[1]

    def difference(self, other: "Run") -> float:
        """The largest in any product and bin of the band's mean profile, over the pulse height."""
        mine, theirs = self.profiles.mean(axis=1), other.profiles.mean(axis=1)
        return float(abs(mine - theirs).max() / np.ptp(mine[0] + mine[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dspsr", default="dspsr", help="the program")
    parser.add_argument("--options", action="append", help=f"of dspsr; by default {USUAL_OPTIONS}")
    parser.add_argument("--channels", type=int, default=32, help="over 56 need a larger -U")
    parser.add_argument("--seconds", type=float, default=4, help="each is 6 MB a channel")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    names = ["feedhorn", *(arguments.options or [USUAL_OPTIONS])]
    runs: dict[tuple[str, str], list[Run]] = {}
    with tempfile.TemporaryDirectory() as folder:
        write_raw(Path(folder, "short.raw"), arguments.channels, 0)
        write_raw(Path(folder, "long.raw"), arguments.channels, max(0.4, arguments.seconds))
        for _ in range(arguments.repeats):
            for name in names:
                for raw in "short.raw", "long.raw":
                    run = Run(command_for(name, arguments.dspsr, raw), Path(folder))
                    runs.setdefault((name, raw), []).append(run)

    def nanoseconds(name: str) -> tuple[float, float]:
        short, long = runs[name, "short.raw"], runs[name, "long.raw"]
        brief, whole = (statistics.median(run.seconds for run in it) * 1e9 for it in (short, long))
        return whole / long[0].samples, (whole - brief) / (long[0].samples - short[0].samples)

    ours = nanoseconds("feedhorn")
    print(f"{'ns a kept sample':28}{'whole process':>18}{'without start-up':>18}{'differs':>10}")
    for name in names:
        times = (
            f"{ns:.1f} ({ns / us:.2f}x)" for ns, us in zip(nanoseconds(name), ours, strict=True)
        )
        differs = runs[name, "long.raw"][0].difference(runs["feedhorn", "long.raw"][0])
        print(f"{name:28}{''.join(f'{text:>18}' for text in times)}{differs:10.1e}")


if __name__ == "__main__":
    main()
