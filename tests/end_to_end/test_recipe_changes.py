"""Changing a recipe without copying it, and lists of files as a shell gives them."""

import json

import pytest
from driver import image_results
from observation import Observation

QUICK = {"size": 32, "duration": "2min"}


def wiring(report):
    return [(stage["id"], *stage.get("from", [])) for stage in report["recipe"]["stages"]]


def parameters(report, stage):
    return next(s for s in report["stages"] if s["id"] == stage)["parameters"]


def test_added_stages_act_in_order_and_the_report_repeats_them(feedhorn):
    report = feedhorn.run(
        "simulate",
        *("--after", "weight=weight", "--after", "weight=weight"),
        *("--set", "weight-2.scheme=natural", "--set", "weight-3.scheme=natural"),
        *("--set", "weight-3.taper=20arcmin", "--set", "make-image.scale=10arcsec"),
        *("--after", "make-image=write-fits", "--set", "write-fits-2.prefix=${copy}"),
        *("--set", "gridder.epsilon=1e-5"),
        weight="natural",
        **QUICK,
    )
    assert wiring(report)[2:7] == [
        ("weight-2", "weight"),
        ("weight-3", "weight-2"),
        ("make-image", "weight-3"),
        ("write-fits-2", "make-image"),
        ("write-fits", "make-image"),
    ]
    assert report["backends"]["gridder"]["parameters"]["epsilon"] == 1e-5
    feedhorn.run(
        "simulate", weight="natural", taper="20arcmin", scale="10arcsec", output="wanted", **QUICK
    )
    wanted = pytest.approx(feedhorn.pixels("wanted-psf.fits"), abs=1e-3)
    assert feedhorn.pixels("${copy}-psf.fits") == wanted

    (feedhorn.folder / "first.json").write_text(json.dumps(report))
    assert (
        feedhorn.run("first.json", output="again")["recipe"]["stages"] == report["recipe"]["stages"]
    )
    assert feedhorn.pixels("again-psf.fits") == wanted


def test_a_plugins_recipe_is_found_by_name_and_extends_others(feedhorn):
    folder = feedhorn.folder / "own/recipes"
    (folder / "parts").mkdir(parents=True)
    base = {
        "extends": "simulate",
        "vars": {name: {"default": value} for name, value in QUICK.items()},
        "use": {"gridder": {"epsilon": 1e-6}},
        "stages": [{"drop": "write-page"}, {"drop": "plot-image"}, {"drop": "weight"}],
    }
    mine = {
        "extends": "parts/base.json",
        "vars": {"copy": {"default": "${output}-copy"}},
        "stages": [
            {"after": "simulate-visibilities", "plugin": "weight", "id": "w", "taper": "1deg"},
            {"replace": "w", "plugin": "weight", "scheme": "uniform"},
            {"set": "make-image", "verify": 5},
            {"plugin": "write-fits", "from": "make-image", "prefix": "${copy}"},
        ],
    }
    (folder / "parts/base.json").write_text(json.dumps({"feedhorn": 1, **base}))
    (folder / "mine.json").write_text(json.dumps({"feedhorn": 1, **mine}))
    (folder / "broken.json").write_text("{")
    feedhorn.environment["FEEDHORN_PLUGIN_PATH"] = "own"
    listed = {recipe["name"]: recipe for recipe in json.loads(feedhorn("recipes", "--json").stdout)}
    assert "JSON" in listed["broken"]["unavailable"] and listed["mine"]["vars"]["size"]["help"]

    report = feedhorn.run("mine", output="x")
    assert wiring(report)[1:3] == [("w", "simulate-visibilities"), ("make-image", "w")]
    assert [parameters(report, "w")[key] for key in ("scheme", "taper")] == ["uniform", 0]
    assert image_results(report)["verify"]["relative_l2_error"] < 1e-6
    assert feedhorn.pixels("x-copy-dirty.fits").shape == (32, 32)
    assert not (feedhorn.folder / "x.html").exists()
    feedhorn.refuses("run", "mine", "--report", folder / "parts/base.json", saying="the input")
    del feedhorn.environment["FEEDHORN_PLUGIN_PATH"]
    assert feedhorn.run("report.json")["outputs"] == report["outputs"]


def test_a_report_keeps_the_users_text(feedhorn):
    report = feedhorn.run("simulate", output="${x}", **QUICK)
    assert feedhorn.run("report.json")["outputs"] == report["outputs"]
    del report["defaults_expand"]
    report["recipe"]["vars"]["output"]["default"] = "${x}"
    (feedhorn.folder / "old.json").write_text(json.dumps(report))
    assert feedhorn.run("old.json")["outputs"][0] == "${x}-dirty.fits"


def test_mistakes_are_named(feedhorn):
    for option, value, cause in [
        ("--after", "wieght=weight", "did you mean 'weight'"),
        ("--after", "weight=wieght", "unknown stage plugin"),
        ("--set", "weight.robsut=1", "did you mean 'robust'"),
        ("--set", "robust=1", "ID.KEY=VALUE"),
    ]:
        feedhorn.refuses("check", "simulate", option, value, saying=cause)
    for change, cause in [
        ({"drop": "simulate-visibilities"}, "'weight' would have nothing to read"),
        ({"drop": "weight", "set": "weight"}, "only one of"),
        ({"plugin": "weight", "id": "weight"}, "used twice"),
    ]:
        feedhorn.refuses("check", feedhorn.recipe(change, extends="simulate"), saying=cause)
    feedhorn.refuses("check", feedhorn.recipe(extends="recipe.json"), saying="extends itself")


def test_a_shells_list_of_files_is_an_input(feedhorn):
    names = ["a.uvf", "b=2,c.uvf"]
    for name in names:
        Observation.random().write_uvfits(feedhorn.folder / name)
    for words in ["input=*.uvf"], ["input=", *names], ["input=a.uvf", names[1]]:
        checked = json.loads(feedhorn("check", "image", *words, "--json", size=32).stdout)
        assert parameters(checked, "read-visibilities")["path"] == names
        assert checked["recipe"]["vars"]["input"]["default"] == names
    feedhorn.refuses("check", "image", "input=*.ms", saying="no file matches '*.ms'")
    feedhorn.refuses("check", "image", "input=a.uvf", "size", "32", saying="no file 'size'")
