import signal
import subprocess
import time

import numpy as np
import pytest
from astropy.io import fits
from driver import results
from observation import relative_error
from sky import SCALE, SIZE, Source, observe, predict, write_list

SKY = [Source(70.3, 20.1, 2, -0.7), Source(-200, 300, 1), Source(30, 60, 3, 0.4, 6, 2, 25)]


@pytest.fixture
def observation(casacore, tmp_path):
    made = observe(SKY, rows=200)
    made.write_ms(casacore, tmp_path / "in.ms", FIELD_ID=np.arange(200) // 150)
    return made


def columns_of(casacore, path):
    with casacore.table(str(path), ack=False) as table:
        return {
            name: table.getcol(name) for name in table.colnames() if table.iscelldefined(name, 0)
        }


def expect_column(casacore, path, name, right, epsilon=1e-4):
    """All rows of the first field hold the model in their parallel hands, and the rest nothing."""
    cells = columns_of(casacore, path)[name].reshape(*right.shape, 4)
    assert relative_error(cells[:150, ..., 0], right[:150]) < epsilon
    assert (cells[..., 3] == cells[..., 0]).all()
    assert not cells[..., 1:3].any()
    assert not cells[150:].any()


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_source_list_fills_one_column_and_no_other(
    on_device, casacore, observation, plugin_listing, ranks
):
    if ranks > 1 and "mpi-ireduce" not in plugin_listing:
        pytest.skip("built without MPI")
    program = on_device.on_ranks(ranks) if ranks > 1 else on_device
    path = program.folder / "in.ms"
    before = columns_of(casacore, path)
    for sources in (SKY, SKY[:1]):  # adds the column, then overwrites it
        program.run("predict", input=path, model=write_list(program.folder / "sky.txt", sources))
        expect_column(casacore, path, "MODEL_DATA", predict(observation, sources))
    after = columns_of(casacore, path)
    assert set(after) - set(before) == {"MODEL_DATA"}
    assert all(np.array_equal(after[name], cells) for name, cells in before.items())
    assert "Sky model" in (program.folder / "predict.html").read_text()


@pytest.mark.parametrize(("prediction", "shift"), [("direct", 0), ("degrid", 0), ("auto", 2.5)])
def test_a_fits_model_is_predicted_either_way(on_device, casacore, observation, prediction, shift):
    on_device.run("image", input="in.ms", size=SIZE, scale=SCALE)
    header, model = on_device.header(), np.zeros((1, 1, SIZE, SIZE))
    header["CRPIX1"] += shift
    model[0, 0, 3, 90], model[0, 0, 50, 41] = 2, -0.5
    fits.writeto(on_device.folder / "model.fits", model, header)
    report = on_device.run(
        "predict", input="in.ms", model="model.fits", column="MINE", prediction=prediction
    )
    assert results(report, "predict")["prediction"] == prediction.replace("auto", "direct")
    right = predict(observation, [Source(90 - shift, 3, 2), Source(41 - shift, 50, -0.5)])
    expect_column(casacore, on_device.folder / "in.ms", "MINE", right)


def test_the_source_list_of_a_clean_predicts_as_its_model_does(feedhorn, casacore, observation):
    feedhorn.run("image", input="in.ms", size=SIZE, scale=SCALE, niter=100)
    feedhorn.run("predict", input="in.ms", model="sky-model.fits", column="A", prediction="degrid")
    feedhorn.run("predict", input="in.ms", model="sky-sources.txt", column="B")
    columns = columns_of(casacore, feedhorn.folder / "in.ms")
    assert relative_error(columns["A"], columns["B"]) < 1e-4


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_bad_input_is_refused_and_changes_nothing(feedhorn, observation):
    good = write_list(feedhorn.folder / "good.txt", SKY)
    (feedhorn.folder / "bad.txt").write_text(good.read_text() + "s,POINT,13:20:00,-30.00.00,one\n")
    observation.write_uvfits(feedhorn.folder / "in.uvfits")
    before = contents(feedhorn.folder)
    for variables, cause in [
        ({"model": "bad.txt"}, "bad.txt, line 5"),
        ({"model": "missing.txt"}, "missing.txt"),
        ({"model": "in.uvfits"}, "in.uvfits"),
        ({"column": "UVW"}, "does not hold visibilities"),
        ({"column": "A B"}, "letters, digits"),
        ({"input": "in.uvfits"}, "in.uvfits"),
    ]:
        feedhorn.refuses(
            "run", "predict", saying=cause, **{"input": "in.ms", "model": good} | variables
        )
    assert contents(feedhorn.folder) == before


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_set_as_it_was(feedhorn, casacore, stop):
    path = observe(SKY, rows=30000).write_ms(casacore, feedhorn.folder / "in.ms")
    model = write_list(feedhorn.folder / "many.txt", SKY[2:])
    header, line = model.read_text().splitlines(keepends=True)
    model.write_text(header + line * 50000)
    before = contents(path)
    command = feedhorn.command(
        "run", "predict", "--use", "device=cpu", "--threads", 1, input=path, model=model
    )
    with subprocess.Popen(command, cwd=feedhorn.folder) as process:
        time.sleep(1)
        process.send_signal(stop)
    assert process.returncode == -stop
    assert contents(path) == before


def test_a_selection_or_a_set_in_use_is_refused(feedhorn, casacore, observation):
    run = {"model": write_list(feedhorn.folder / "sky.txt", SKY)}
    with casacore.table(
        str(feedhorn.folder / "in.ms"), ack=False, lockoptions="permanent"
    ) as table:
        table.query("ANTENNA1<5", name=str(feedhorn.folder / "part.ms")).close()
        feedhorn.refuses("run", "predict", input="in.ms", saying="another program", **run)
    feedhorn.refuses("run", "predict", input="part.ms", saying="selection", **run)


@pytest.mark.parametrize(("cards", "name"), [({"CRPIX4": 0}, "Q"), ({"CRVAL4": -7}, "XY")])
def test_a_model_of_another_polarisation_is_refused(feedhorn, observation, cards, name):
    feedhorn("run", "image", input="in.ms", size=SIZE, scale=SCALE)
    header = feedhorn.header()
    header.update(cards)
    fits.writeto(feedhorn.folder / "model.fits", np.ones((1, 1, SIZE, SIZE)), header)
    feedhorn.refuses("run", "predict", input="in.ms", model="model.fits", saying=f"Stokes {name}")


def test_a_model_in_another_unit_gives_a_warning(feedhorn, observation):
    feedhorn("run", "image", input="in.ms", size=SIZE, scale=SCALE, niter=1)
    for unit, warns in [("Jy/pixel", False), ("mJy/pixel", True), ("Jy/Beam", True), ("K", True)]:
        fits.setval(feedhorn.folder / "sky-model.fits", "BUNIT", value=unit)
        done = feedhorn("check", "predict", input="in.ms", model="sky-model.fits")
        assert (f"is in {unit}" in done.stderr) == warns
