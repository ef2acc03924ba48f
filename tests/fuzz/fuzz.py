"""Runs the fuzz targets side by side. tests/fuzz/run builds them and calls this."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver import BUILD, Feedhorn
from targets import all_targets, joined

LIMITS = ["-timeout=10", "-malloc_limit_mb=1024", "-rss_limit_mb=4096", "-max_len=32768"]


def harness(target, *words, **options):
    with tempfile.TemporaryDirectory() as scratch:
        target.set_up(Path(scratch))
        command = [BUILD / "bin/feedhorn-fuzz", *LIMITS, *words]
        return subprocess.run(command, cwd=scratch, text=True, errors="replace", **options)


def fuzz(name, target, seconds, folder):
    """Starts again after a finding, until the time is up. Gives the number of findings."""
    corpus = folder / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(joined(seed))
    findings, executions, edges, end = set(), 0, 0, time.monotonic() + seconds
    while (left := round(end - time.monotonic())) > 0:
        latest = folder / f".{name}"
        words = [f"-max_total_time={left}", f"-exact_artifact_path={latest}"]
        done = harness(target, *words, "-print_final_stats=1", corpus, capture_output=True)
        executions += sum(map(int, re.findall(r"executed_units: (\d+)", done.stderr)))
        edges = max([edges, *map(int, re.findall(r"cov: (\d+)", done.stderr))])
        if done.returncode == 0:
            break
        summary = next(iter(re.findall(r"SUMMARY: .*", done.stderr)), done.stderr[-300:])
        if summary not in findings and latest.exists():
            latest.rename(folder / f"{name}-{len(findings)}")
            (folder / f"{name}-{len(findings)}.log").write_text(done.stderr[-10000:])
            print(f"{folder / name}-{len(findings)}: {summary}", flush=True)
        findings.add(summary)
        if "INITED" not in done.stderr:
            print(f"{name} fails on its corpus: {summary}", flush=True)
            break
    spent = time.monotonic() - end + seconds
    print(
        f"{name}: {spent:.0f} s, {executions} executions, {edges} edges, {len(findings)} findings",
        flush=True,
    )
    return len(findings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="targets; by default all")
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--folder", type=Path, default=BUILD / "fuzz", help="for what is found")
    parser.add_argument("--replay", type=Path, help="give this one input to the targets")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        targets = all_targets(Feedhorn(Path(scratch)))
    if not set(options.names) <= set(targets):
        parser.error("the targets are " + ", ".join(targets))
    names = options.names or list(targets)
    if options.replay:
        return max(abs(harness(targets[n], options.replay.resolve()).returncode) for n in names)
    with ThreadPoolExecutor(options.jobs) as pool:
        folder = options.folder.resolve()
        counts = pool.map(lambda n: fuzz(n, targets[n], options.seconds, folder), names)
    return int(sum(counts) > 0)


if __name__ == "__main__":
    sys.exit(main())
