import signal
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from driver import results
from models import POINTS, write_image
from observation import relative_error
from sky import PIXEL, SCALE, SIZE, Source, observe, predict, write_list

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
    """All rows of the first field hold the model in their parallel hands, and the rest 1 or 0."""
    cells = columns_of(casacore, path)[name].reshape(*right.shape, 4)
    assert relative_error(cells[:150, ..., 0], right[:150]) < epsilon
    assert (cells[..., 3] == cells[..., 0]).all()
    assert not cells[..., 1:3].any()
    assert (cells[150:, ..., 0] == (name == "MODEL_DATA")).all()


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


def test_a_gzipped_model_is_read(feedhorn, casacore, observation):
    model = write_image(feedhorn.folder / "model.fits.gz", POINTS)
    feedhorn.run("predict", input="in.ms", model=model)
    expect_column(casacore, feedhorn.folder / "in.ms", "MODEL_DATA", predict(observation, POINTS))


def test_a_model_of_a_cross_hand_is_refused(feedhorn, observation):
    model = write_image(feedhorn.folder / "model.fits", POINTS, CRVAL4=-7)
    feedhorn.refuses("run", "predict", input="in.ms", model=model, saying="Stokes XY")


@pytest.mark.parametrize(
    ("unit", "janskys"),
    [
        ("JY/PIXEL", 1),
        ("Jy pix-1", 1),
        ("", 1),
        ("mJy/pixel", 1e-3),
        ("MJY/PIXEL", 1e-3),
        ("JY/BEAM", 1),  # as WSClean labels its MFS model
        ("beam-1 uJy", 1e-6),
        ("MJy/sr", 1e6 * PIXEL**2),
        ("Jy arcsec-2", 180**2),
    ],
)
def test_a_model_is_read_in_its_own_unit(feedhorn, casacore, observation, unit, janskys):
    model = write_image(feedhorn.folder / "model.fits", POINTS, BUNIT=unit, BMAJ=0.2, BMIN=0.15)
    feedhorn.run("predict", input="in.ms", model=model)
    per_area = "sr" in unit or "arcsec" in unit
    scaled = [replace(s, flux=s.flux * janskys / (1 + per_area * s.lmn[2])) for s in POINTS]
    expect_column(casacore, feedhorn.folder / "in.ms", "MODEL_DATA", predict(observation, scaled))


@pytest.mark.parametrize("recipe", ["predict", "image"])
def test_an_image_that_is_no_model_is_refused(feedhorn, observation, recipe):
    grid = {"size": SIZE, "scale": SCALE}
    feedhorn("run", "image", input="in.ms", niter=30, **grid)
    restored, header = feedhorn.pixels("sky-image.fits"), feedhorn.header("sky-image.fits")
    clipped = restored * (restored > 0.3 * restored.max())
    fits.writeto(feedhorn.folder / "clipped.fits", clipped, header)
    write_image(feedhorn.folder / "kelvin.fits", POINTS, BUNIT="K")
    run = {"input": "in.ms"} | (grid if recipe == "image" else {})
    for name in ("sky-image.fits", "sky-dirty.fits", "clipped.fits"):
        feedhorn.refuses("run", recipe, model=name, saying=["JY/BEAM", "-model.fits"], **run)
    feedhorn.refuses("run", recipe, model="kelvin.fits", saying=["'K'", "Jy/pixel"], **run)


def test_a_smooth_mfs_model_of_wsclean_is_known_by_its_name(feedhorn, casacore, observation):
    patch = [Source(x, y, 1) for x in range(40, 45) for y in range(20, 25)]
    cards = {"BUNIT": "JY/BEAM", "BMAJ": 0.2, "BMIN": 0.15, "ORIGIN": "WSClean"}
    model, image = (
        write_image(feedhorn.folder / f"w-MFS-{name}.fits", patch, **cards)
        for name in ("model", "image")
    )
    feedhorn.refuses("run", "predict", input="in.ms", model=image, saying="JY/BEAM")
    feedhorn.run("predict", input="in.ms", model=model)
    expect_column(casacore, feedhorn.folder / "in.ms", "MODEL_DATA", predict(observation, patch))
