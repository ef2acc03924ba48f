"""libfeedhorn, called through ctypes."""

import ctypes as c
import json
import os

import numpy as np
import pytest
from driver import BUILD
from observation import LIGHT_SPEED, SCALE, SIZE, Observation, relative_error

TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5}
HEADER = {"kind": "visibilities", "stokes": ["I"], "frame": "J2000", "ra": 0, "dec": 0}
HEADER |= {
    "frequency": LIGHT_SPEED,
    "bandwidth": 1e6,
    "shortest_baseline": 1,
    "longest_baseline": 99,
}
READER = "read-visibilities"


class Array(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("type_code", c.c_uint16),
        ("type_bits", c.c_uint16),
        ("name", c.c_char_p),
        ("data", c.c_void_p),
        ("rank", c.c_int32),
        ("shape", c.POINTER(c.c_int64)),
    )


class Run:
    def __init__(self, recipe, **variables):
        self.library = c.CDLL(str(BUILD / "lib/libfeedhorn.so"))
        self.library.fh_run_open.restype = c.c_void_p
        self.library.fh_run_error.restype = self.library.fh_run_report.restype = c.c_char_p
        self.library.fh_run_array.restype = c.POINTER(Array)
        self.handle = c.c_void_p(self.library.fh_run_open(recipe.encode()))
        self.given = []
        for name, value in variables.items():
            self("set", name, str(value))

    def __call__(self, function, *arguments):
        encoded = [a.encode() if isinstance(a, str) else a for a in arguments]
        return getattr(self.library, f"fh_run_{function}")(self.handle, *encoded)

    def give(self, stage, meta=None, **arrays):
        pointers = (c.POINTER(Array) * len(arrays))()
        for i, (name, values) in enumerate(arrays.items()):
            self.given.append(a := np.ascontiguousarray(values))
            kind, shape = TYPE_CODES[a.dtype.kind], (c.c_int64 * a.ndim)(*a.shape)
            fields = kind, 8 * a.itemsize, name.encode(), a.ctypes.data, a.ndim, shape
            pointers[i] = c.pointer(Array(c.sizeof(Array), *fields))
        self("give", stage, pointers, len(arrays), meta)

    def pixels(self, name):
        array = self("array", "make-image", c.c_uint64(0), name).contents
        assert (array.type_bits, array.shape[: array.rank]) == (64, [SIZE, SIZE])
        return np.frombuffer(c.string_at(array.data, 8 * SIZE**2)).reshape(SIZE, SIZE)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imaging(samples, **variables):
    run = Run("image", size=SIZE, scale=SCALE, epsilon=1e-8, **variables)
    run("replace", READER, json.dumps(HEADER))
    for rows in np.array_split(np.arange(len(samples.uvw)), 3):
        values, weights = samples.values[rows, None], samples.weights[rows, None]
        run.give(
            READER, uvw=samples.uvw[rows], frequencies=[LIGHT_SPEED], values=values, weights=weights
        )
    return run


def test_arrays_in_and_out(on_device):
    samples = Observation.random().samples()
    run = imaging(samples, weight="uniform")
    run("use", "device", on_device.device)
    run("keep", "make-image")
    assert run("execute", 2) == 0, run("error")
    assert relative_error(run.pixels("dirty"), samples.density_weighted().image()) < 1e-8
    report = json.loads(run("report"))
    kept = report["kept"]["make-image"]
    assert (kept["header"]["size"], report["threads"]) == (SIZE, 2)
    assert "psf" in kept["packets"][0]["arrays"] and kept["packets"][0]["meta"]["beam"]
    assert not run("array", "make-image", c.c_uint64(1), "dirty")
    assert os.listdir() == []
    assert (run("execute", 0), run("error")) == (2, b"a run can be executed only once")
    run("close")


def test_without_a_kept_stage_the_files_are_written(feedhorn):
    samples = Observation.random().samples()
    run = imaging(samples, weight="natural")
    assert run("execute", 0) == 0, run("error")
    assert relative_error(feedhorn.pixels(), samples.image()) < 1e-8
    run("close")


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([], "input=... is required"),
        ([("keep", "make-imag")], "did you mean 'make-image'"),
        ([("set", "sise", "3")], "did you mean 'size'"),
        ([("set", None, "3")], "NULL was given"),
        ([("replace", READER, "{")], "its header: not valid JSON"),
        ([("replace", READER, "{}")], 'needs a "kind"'),
        ([("replace", READER, '{"kind": "image"}')], "it reads visibilities, but"),
        ([("give", READER, None, 0, None)], "before it was replaced"),
        (
            [
                ("replace", READER, "{}"),
                ("give", READER, c.byref(c.pointer(Array(c.sizeof(Array), 2, 32, b"a"))), 1, None),
            ],
            "the array 'a' has no data",
        ),
    ],
)
def test_mistakes_come_back_as_messages(calls, cause):
    run = Run("image")
    for call in calls:
        run(*call)
    assert run("execute", 0) == 2
    assert cause in run("error").decode()
    run("close")
