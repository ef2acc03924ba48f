"""Runs the built program as a user would."""

import copy
import json
import os
import subprocess
from pathlib import Path

from astropy.io import fits

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FEEDHORN_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "bin" / "feedhorn"


class Feedhorn:
    def __init__(self, folder, device=None):
        self.folder = folder
        self.device = device
        self.launcher = []
        self.options = []
        self.environment = dict(os.environ)

    def on_ranks(self, count):
        spread = copy.copy(self)
        spread.launcher = [ROOT / "tests" / "on-ranks", count]
        return spread

    def command(self, *words, **variables):
        words = [
            *self.launcher,
            PROGRAM,
            *words,
            *(f"{name}={value}" for name, value in variables.items()),
            *self.options,
        ]
        return [str(w) for w in words] + (["--use", f"device={self.device}"] if self.device else [])

    def __call__(self, *words, status=0, **variables):
        done = subprocess.run(
            self.command(*words, **variables),
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done

    def run(self, recipe, *words, **variables):
        """Returns the run report."""
        self("run", recipe, "--report", "report.json", *words, **variables)
        return json.loads((self.folder / "report.json").read_text())

    def refuses(self, *words, saying, **variables):
        """Status 2, the cause on standard error, and no file left behind."""
        before = set(self.folder.iterdir())
        done = self(*words, status=2, **variables)
        for phrase in [saying] if isinstance(saying, str) else saying:
            assert phrase in done.stderr
        assert done.stderr.count("feedhorn: error") <= 1
        assert done.stdout == ""
        assert set(self.folder.iterdir()) == before

    def recipe(self, *stages, **rest):
        (self.folder / "recipe.json").write_text(
            json.dumps({"feedhorn": 1, "stages": stages, **rest})
        )
        return "recipe.json"

    def pixels(self, name="sky-dirty.fits"):
        return fits.getdata(self.folder / name, memmap=False)[0, 0].astype(float)

    def header(self, name="sky-dirty.fits"):
        return fits.getheader(self.folder / name)


def results(report, stage):
    return next(s for s in report["stages"] if s["id"] == stage)["results"]


def image_results(report):
    return results(report, "make-image")["images"][0]
