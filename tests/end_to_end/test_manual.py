"""The commands, recipes and links that the README and the manual show."""

import json
import re
import shlex
import subprocess
import sys

import jsonschema
import pytest
from astropy.io import fits
from driver import BUILD, ROOT
from placeholders import supply_files

pytest_plugins = ["installation"]

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = {
    r"^make\b": "CI runs these itself",
    r"^sudo ": "it would change the machine",
    r"benchmarks/|feedhorn-bench": "benchmarks need minutes, gigabytes and other programs",
    r"^tests/fuzz/": "it builds the tree again, with Clang",
    r"^compute-sanitizer |FEEDHORN_REQUIRE_GPU": "it needs a GPU",
    r"\bpar=": "it needs tempo2",
}
# Both launchers start two ranks, whatever their options say.
LAUNCHERS = f"""
mpirun() {{
  while [[ $1 == -* ]]; do case $1 in -n | -np | --bind-to | --map-by) shift ;; esac; shift; done
  {shlex.quote(str(ROOT / "tests/on-ranks"))} 2 "$@"
}}
srun() {{ mpirun "$@"; }}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "(?:sh|bash|shell)")).replace("\\\n", "").splitlines()
    bare = (re.sub(r"(^|\s)#.*", "", line) for line in lines)
    return [line for line in bare if line and not any(re.search(no, line) for no in NOT_RUN)]


def check_written_plugins(folder, printed):
    assert fits.getdata(folder / "my-gain-dirty.fits").max() == pytest.approx(3, rel=1e-3)
    assert fits.getdata(folder / "in-simulate-dirty.fits").max() == pytest.approx(3, rel=1e-3)
    assert "100% tests passed" in printed and "passed on 2 rank(s)" in printed
    for output, name in ("simulation", "my-fft"), ("sums", "my-sum"):
        _, theirs = json.loads((folder / f"{output}-compare.json").read_text())["variants"]
        assert name in theirs["called"] and theirs["difference"] < 1e-4


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.stem)
def test_the_commands_work(page, shell, tmp_path, plugin_listing):
    lines = commands(page)
    for pattern, plugin in (r"^(mpirun|srun) ", "mpi-ireduce"), (r"\.ms\b", "measurement-set"):
        if plugin not in plugin_listing and any(re.search(pattern, line) for line in lines):
            pytest.skip(f"built without {plugin}")
    # A line of the form `a && b` would not stop the script by itself.
    script = "".join(f"{line} || exit\n" for line in lines)
    script = re.sub(r"\bsize=\d{4,}", "size=256", script)
    script = re.sub(r"\bniter=\d{4,}", "niter=200", script)
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    supply_files(tmp_path, script)
    printed = shell(f"{LAUNCHERS}set -x\n{script}")
    if page.stem == "writing-plugins":
        check_written_plugins(tmp_path, printed)
    if page.stem == "library":
        assert "\n3.00 Jy/beam at x = 27, y = 41" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_and_the_schema_are_fresh():
    command = [sys.executable, ROOT / "scripts/reference.py", "--check", BUILD]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def schema():
    content = json.loads((ROOT / "docs/recipe.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(content)
    return jsonschema.Draft202012Validator(content)


def test_the_schema_accepts_every_recipe_here(schema):
    patterns = "configs/*.json", "sdk/templates/*/*.json", "tests/frozen/*/recipes/*.json"
    texts = [path.read_text() for pattern in patterns for path in ROOT.glob(pattern)]
    texts += [text for page in PAGES for text in blocks(page, "json") if '"stages"' in text]
    assert len(texts) > 10
    for text in texts:
        schema.validate(json.loads(text))


@pytest.mark.parametrize(
    ("stage", "rest", "valid"),
    [
        ({"size": "64", "scale": "2 arcsec", "niter": None}, {"$schema": "x.json"}, True),
        ({"size": "${n}"}, {"vars": {"n": {"default": 64}}, "use": {"fft": "auto"}}, True),
        ({"sise": 64}, {}, False),
        ({"size": 64.5}, {}, False),
        ({"size": "big"}, {}, False),
        ({"size": -1}, {}, False),
        ({"scale": 2}, {}, False),
        ({"prediction": "guess"}, {}, False),
        ({}, {"use": {"gridder": {"plugin": "wstack", "epsilon": 1}}}, False),
        ({}, {"vars": {"n": 3}}, False),
        ({}, {"feedhorn": 2}, False),
    ],
)
def test_the_schema_and_the_program_agree(feedhorn, schema, stage, rest, valid):
    source = {"plugin": "simulate-visibilities", "duration": "2min"}
    recipe = feedhorn.recipe(source, {"plugin": "make-image", "size": 64, **stage}, **rest)
    assert schema.is_valid(json.loads((feedhorn.folder / recipe).read_text())) == valid
    feedhorn("check", recipe, status=0 if valid else 2)
