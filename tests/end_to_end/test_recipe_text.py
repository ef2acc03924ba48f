"""Recipes as editors save them, and recipes past the limits."""

import json

import pytest

TEXT = """// A comment before the recipe
{
  "feedhorn": 1, /* and one
  inside it */
  "stages": [{"plugin": "simulate-visibilities", "duration": "2min"}]  // "not": "a key"
}
"""


def recipe(**keys):
    return json.dumps({"feedhorn": 1, "stages": [{"plugin": "weight"}], **keys})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_comments_a_bom_and_line_ends(feedhorn, encoding, line_end):
    (feedhorn.folder / "r.json").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert feedhorn.run("r.json")["stages"][0]["parameters"]["duration"] == 120


REFUSED = {
    "UTF-16": lambda: TEXT.encode("utf-16").decode("latin-1"),
    "NUL": lambda: TEXT + "\0 more",
    "larger than 16 MiB": lambda: TEXT + " " * 2**24,
    "deeper than 64 levels": lambda: '{"a":' * 65,
    "more than 1024 keys": lambda: recipe(vars={f"v{i}": {} for i in range(1025)}),
    "more than 1000000 values": lambda: recipe(help=[{}] * 10**6),
    "1000 stages at most": lambda: recipe(stages=[{"plugin": "weight"}] * 1001),
    "expand to more than 16 MiB": lambda: recipe(
        vars={"a": {"default": "x" * 10**5}}, stages=[{"plugin": "${a}" * 10**5}]
    ),
    "unknown stage plugin": lambda: recipe(stages=[{"plugin": "x" * 10**7}]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_limits(feedhorn, cause):
    (feedhorn.folder / "r.json").write_bytes(REFUSED[cause]().encode("latin-1"))
    feedhorn.refuses("check", "r.json", saying=cause)


def test_a_later_recipe_is_refused_for_its_version_and_not_its_keys(feedhorn):
    recipe = feedhorn.recipe({"plugin": "weight"}, feedhorn=2, novelty=1)
    feedhorn.refuses("run", recipe, saying="recipe version 2 is not known")
