"""Least-squares problems as files, written and read without the program's own code."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from driver import BUILD

ENTRY = np.dtype([("row", "<i4"), ("column", "<i4"), ("value", "<f8")])


def write_matrix(path, matrix, seed=0):
    """In coordinate form, with the entries in no order."""
    rows, columns = np.nonzero(matrix)
    lines = [f"{i + 1} {j + 1} {matrix[i, j]:.17g}\n" for i, j in zip(rows, columns, strict=True)]
    np.random.default_rng(seed).shuffle(lines)
    size = f"{matrix.shape[0]} {matrix.shape[1]} {len(lines)}\n"
    path.write_text("%%MatrixMarket matrix coordinate real general\n" + size + "".join(lines))


def write_vector(path, values):
    head = f"%%MatrixMarket matrix array real general\n{len(values)} 1"
    np.savetxt(path, values, header=head, comments="")


def read_market(path):
    """Only the general forms; gives a dense matrix, or a vector."""
    size, *lines = (
        [float(word) for word in line.split()]
        for line in path.read_text().splitlines()
        if not line.startswith("%")
    )
    if len(size) == 2:
        return np.ravel(lines)
    matrix = np.zeros((int(size[0]), int(size[1])))
    for row, column, *value in lines:
        matrix[int(row) - 1, int(column) - 1] += value[0] if value else 1
    return matrix


def random_problem(rows, columns, seed=1, density=0.2):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    return matrix, rng.normal(size=rows)


def dense_solution(matrix, rhs):
    return np.linalg.lstsq(matrix, rhs, rcond=None)[0]


def relative_error(found, right):
    return np.linalg.norm(found - right) / np.linalg.norm(right)


def outcome(feedhorn, prefix="lsqr"):
    summary = json.loads((feedhorn.folder / f"{prefix}-summary.json").read_text())
    return read_market(feedhorn.folder / f"{prefix}-x.mtx"), summary


def spread(feedhorn, ranks, reduce="shm-ring"):
    """The default spares a shared GPU, on which NCCL's waiting kernels hold up the other ranks."""
    if ranks == 1:
        return feedhorn
    if not list(BUILD.glob("lib/feedhorn/comm-mpi*")):
        pytest.skip("built without MPI")
    if reduce == "nccl" and feedhorn.device != "cuda":
        pytest.skip("NCCL needs a GPU")
    several = feedhorn.on_ranks(ranks)
    several.options = ["--use", f"reduce={reduce}"]
    return several


def solve(feedhorn, matrix, rhs, *words, **variables):
    """Returns x and the summary."""
    write_matrix(feedhorn.folder / "a.mtx", matrix)
    write_vector(feedhorn.folder / "b.mtx", rhs)
    feedhorn("run", "lsqr", *words, matrix="a.mtx", rhs="b.mtx", **variables)
    return outcome(feedhorn)


@dataclass
class GaiaSystem:
    """The arrays of the binary form, in their order."""

    attitude_coefficients: int
    instrument_columns: int
    star_starts: np.ndarray
    values: np.ndarray
    rhs: np.ndarray
    constraint_rhs: np.ndarray
    constraint_entries: np.ndarray
    attitude: np.ndarray
    instrument: np.ndarray

    @classmethod
    def random(cls, rows_of_stars, splines=9, instrument=40, has_global=True, constraints=3):
        rng = np.random.default_rng(5)
        rows = int(np.sum(rows_of_stars))
        # Some instrument columns are busy and some are rare, and some terms are absent.
        indices = (rng.random((rows, 6)) ** 4 * (instrument + 1)).astype("<i4") - 1
        entries = np.zeros(30 * constraints, ENTRY)
        entries["row"] = np.arange(len(entries)) % max(constraints, 1)
        width = 5 * len(rows_of_stars) + 3 * splines + instrument + has_global
        entries["column"] = rng.integers(0, width, len(entries))
        entries["value"] = rng.normal(size=len(entries))
        return cls(
            splines,
            instrument,
            np.cumsum([0, *rows_of_stars]).astype("<i8"),
            rng.normal(size=(rows, 23 + has_global)),
            rng.normal(size=rows),
            rng.normal(size=constraints),
            entries,
            rng.integers(0, splines - 3, rows).astype("<i4"),
            indices,
        )

    @classmethod
    def read(cls, path):
        with path.open("rb") as file:
            assert file.read(16) == b"feedhorn-gaia\n\0\0"
            _, stars, splines, instrument, extra, rows, constraints, entries = np.fromfile(
                file, "<i8", 8
            )
            return cls(
                splines,
                instrument,
                np.fromfile(file, "<i8", stars + 1),
                np.fromfile(file, "<f8", rows * (23 + extra)).reshape(rows, -1),
                np.fromfile(file, "<f8", rows),
                np.fromfile(file, "<f8", constraints),
                np.fromfile(file, ENTRY, entries),
                np.fromfile(file, "<i4", rows),
                np.fromfile(file, "<i4").reshape(rows, 6),
            )

    def write(self, path):
        counts = [1, len(self.star_starts) - 1, self.attitude_coefficients, self.instrument_columns]
        counts += [self.values.shape[1] - 23, len(self.rhs)]
        counts += [len(self.constraint_rhs), len(self.constraint_entries)]
        arrays = [np.array(counts, "<i8"), *list(vars(self).values())[2:]]
        path.write_bytes(b"feedhorn-gaia\n\0\0" + b"".join(array.tobytes() for array in arrays))

    def entries(self):
        """Rows, columns and values of the whole matrix, and its number of columns."""
        stars, splines = len(self.star_starts) - 1, self.attitude_coefficients
        first = 5 * stars + 3 * splines
        star = np.repeat(np.arange(stars), np.diff(self.star_starts))
        columns = [5 * star + j for j in range(5)]
        columns += [5 * stars + i * splines + self.attitude + j for i in range(3) for j in range(4)]
        columns += [np.where(index < 0, -1, first + index) for index in self.instrument.T]
        columns += [np.full(len(star), first + self.instrument_columns)]
        columns = np.stack(columns[: self.values.shape[1]], axis=1)
        present, extra = columns >= 0, self.constraint_entries
        return (
            np.concatenate([np.nonzero(present)[0], len(star) + extra["row"]]),
            np.concatenate([columns[present], extra["column"]]),
            np.concatenate([self.values[present], extra["value"]]),
            first + self.instrument_columns + self.values.shape[1] - 23,
        )

    def whole_rhs(self):
        return np.concatenate([self.rhs, self.constraint_rhs])

    def dense(self):
        rows, columns, values, width = self.entries()
        matrix = np.zeros((len(self.whole_rhs()), width))
        np.add.at(matrix, (rows, columns), values)
        return matrix, self.whole_rhs()

    def residual_and_gradient(self, x):
        rows, columns, values, width = self.entries()
        rhs = self.whole_rhs()
        residual = rhs - np.bincount(rows, values * x[columns], len(rhs))
        return residual, np.bincount(columns, values * residual[rows], width)
