"""What compare may claim, the trace, and listings for programs."""

import itertools
import json

import pytest
from survey import Survey, candidates

QUICK = {"size": 32, "duration": "2min"}


def compare(program, recipe, vary, repeats=1, **variables):
    words = ["--vary", vary, "--repeats", repeats, "--report", "ab.json"]
    table = program("compare", recipe, *words, **variables).stdout
    return table, json.loads((program.folder / "ab.json").read_text())["variants"]


def test_unknown_variants_are_refused(feedhorn):
    for vary, cause in {
        "gridder=wstack,wstak": "did you mean 'wstack'",
        "weight=natural,brigs": "did you mean 'briggs'",
        "strategy=rows,plane": "did you mean 'planes'",
        "gridder.epsilno=1e-3,1e-4": "did you mean 'epsilon'",
        "make-image.size=32,big": "expected an integer",
    }.items():
        feedhorn.refuses("compare", "simulate", "--vary", vary, saying=cause, **QUICK)


def test_a_variant_that_cannot_run_is_shown_as_text(feedhorn):
    (feedhorn.folder / "sky").write_text("ra_deg,dec_deg,flux_jy\n150,52,1\n")
    table, (_, missing) = compare(feedhorn, "simulate", "sky=sky,<b>", **QUICK)
    assert "<b>" in missing["reason"] and "sky=<b> cannot run" in table
    assert "<b>" not in (feedhorn.folder / "simulation-compare.html").read_text()


def test_a_ratio_needs_ranges_that_are_apart(feedhorn):
    _, (first, *others) = compare(feedhorn, "simulate", "make-image.size=32,32,32,512", 3, **QUICK)
    a = first["seconds"]
    for other in others:
        b = other["seconds"]
        apart = a["most"] < b["least"] or b["most"] < a["least"]
        assert other["speed"] == (pytest.approx(a["median"] / b["median"]) if apart else None)


def test_each_variant_has_its_own_memory(feedhorn):
    table, variants = compare(
        feedhorn, "simulate", "size=1024,32", duration="2min", scale="1arcsec"
    )
    large, small = (variant["by_rank"][0]["peak_memory"] for variant in variants)
    assert all(large[key] > small[key] for key in large)
    assert "one run, no spread" in table and ("peak memory" in table) == ("host_bytes" in large)


def test_an_unconverged_variant_gets_no_ratio(feedhorn):
    head = "%%MatrixMarket matrix array real general\n"
    (feedhorn.folder / "a.mtx").write_text(head + "3 2\n1\n2\n3\n1\n5\n-1\n")
    (feedhorn.folder / "b.mtx").write_text(head + "3 1\n1\n0\n4\n")
    files = {"matrix": "a.mtx", "rhs": "b.mtx"}
    table, (_, cut) = compare(feedhorn, "lsqr", "max_iterations=50,1", 2, **files)
    assert (cut["converged"], cut["speed"]) == (False, None) and "not converged" in table


def test_candidate_lists_are_compared(feedhorn):
    survey = Survey(8192)
    survey.add_top_hat(2000, 4, 30, 20)
    survey.add_top_hat(5000, 4, 30, 12)
    given = {"input": survey.write(feedhorn.folder / "in.fil"), "dm": 30}
    _, variants = compare(feedhorn, "search", "snr_min=8,9,16", **given)
    assert [variant["difference"] for variant in variants] == [0, 0, 1]
    assert variants[2]["differs_in"] == "search-candidates.csv: 2 lines, not 3"

    survey.add_pulsar(0.05, 30, 0, 40)
    (feedhorn.folder / "list.csv").write_text("period_s,dm,accel\n0.05,30,0\n")
    given = {"input": survey.write(feedhorn.folder / "in.fil"), "candidates": "list.csv"}
    _, (_, same, other) = compare(feedhorn, "fldo", "nbin=64,64,16", **given)
    assert same["difference"] < 1e-4 < other["difference"]
    column, values = other["differs_in"].removeprefix("fldo-candidates.csv: "), []
    for nbin in 64, 16:
        feedhorn.run("fldo", nbin=nbin, **given)
        values.append(candidates(feedhorn, "fldo")[0][column])
    assert other["difference"] == pytest.approx(abs(values[1] / values[0] - 1), rel=1e-2)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_trace_has_each_ranks_stages_and_phases(feedhorn, plugin_listing, ranks):
    if ranks > 1 and "mpi-ireduce" not in plugin_listing:
        pytest.skip("built without MPI")
    program = feedhorn.on_ranks(ranks) if ranks > 1 else feedhorn
    report = program.run("simulate", "--trace", "trace.json", **QUICK)
    events = json.loads((feedhorn.folder / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert len({s["pid"] for s in spans if s["name"] == "gridder=wstack: spread"}) == ranks
    weight = sum(s["dur"] for s in spans if s["pid"] == 1 and s["name"] == "stage 'weight'")
    stage = report["stages"][1]
    setup = stage["phases"]["start-up"] + stage["phases"]["configure"]
    assert weight / 1e6 == pytest.approx(stage["seconds"] - setup, abs=1e-6)
    spans.sort(key=lambda s: (s["pid"], s["tid"], s["ts"]))
    for a, b in itertools.pairwise(spans):
        assert (a["pid"], a["tid"]) != (b["pid"], b["tid"]) or a["ts"] + a["dur"] <= b["ts"] + 1e-4


def test_listings_as_json(feedhorn):
    (weight,) = json.loads(feedhorn("plugins", "weight", "--json").stdout)
    assert "robust" in [parameter["name"] for parameter in weight["parameters"]]
    assert {it["device"]: it["unavailable"] for it in weight["libraries"]}["cpu"] is None
    checked = json.loads(feedhorn("check", "simulate", "--json", **QUICK).stdout)
    assert any(0 < memory["bytes"] < memory["budget"] for memory in checked["memory"].values())
    assert not list(feedhorn.folder.iterdir())
