"""Runs clang-tidy on every source of a build, skipping those that passed with the same inputs."""

import hashlib
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = [ROOT / ".ci/requirements.txt", Path(__file__), *ROOT.glob("**/.clang-tidy")]


def project_includes(build: Path) -> dict[str, list[Path]]:
    """For each object file, the files of this project that went into it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    includes = {}
    for entry in listing.strip().split("\n\n"):
        head, *lines = entry.splitlines()
        paths = {(build / line.strip()).resolve() for line in lines}
        includes[head.split(":")[0]] = sorted(p for p in paths if p.is_relative_to(ROOT))
    return includes


def clang_flags(words: list[str], source: Path) -> list[str]:
    """Keeps what affects parsing, from a GCC or nvcc command line."""
    flags = ["-Wall", "-Wextra"]
    for previous, word in itertools.pairwise(words):
        if previous == "-isystem" or word.startswith("-isystem="):
            flags += ["-isystem", word.removeprefix("-isystem=")]
        elif word.startswith(("-D", "-I", "-std=", "-fopenmp")):
            flags.append(word)
    if source.suffix == ".cu":
        toolkit = Path(shutil.which(words[0]) or words[0]).resolve().parent.parent
        flags += [
            "-xcuda",
            "--cuda-host-only",
            f"--cuda-path={toolkit}",
            "-Wno-unknown-cuda-version",
        ]
        flags += ["-isystem", str(toolkit / "include/cccl")]
    # Only GCC's omp.h is installed. It has an attribute form that Clang lacks.
    compiler_headers = subprocess.check_output(["g++", "-print-file-name=include"], text=True)
    return [*flags, "-idirafter", compiler_headers.strip(), "-D__malloc__(x)=__malloc__"]


def passes(source: Path, flags: list[str], inputs: list[Path]) -> bool:
    digest = hashlib.sha256(" ".join([str(source), *flags]).replace(str(ROOT), "").encode())
    for path in [*sorted(SETTINGS), *inputs]:
        digest.update(path.read_bytes().replace(bytes(ROOT), b""))
    stamp = Path(os.environ["FEEDHORN_LINT_CACHE"]) / digest.hexdigest()
    if not stamp.exists():
        command = ["clang-tidy", "--quiet", str(source), "--", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
            return False
        stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    includes = project_includes(build)
    jobs = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        jobs[source] = (source, clang_flags(words, source), includes[words[words.index("-o") + 1]])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda job: passes(*job), jobs.values()))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
