"""The docs and the demo's storefront give the recipes as the product defines them."""

import json
import re
from importlib.resources import files
from pathlib import Path

from nextclick.placements.recipes import RECIPES

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()


def test_the_page_gives_each_recipes_place_and_placement():
    rows = re.findall(r"^\| (.+?) \| (.+?) \| `([\w-]+)` \| (.+?) \|", PAGE, re.M)
    assert rows == [(each.widget, each.goes_on, name, each.lists) for name, each in RECIPES.items()]
    saved = re.findall(r"^place ([\w-]+) +'(.*)'$", PAGE, re.M)
    shared = re.search(r"^CARDS='(.*)'$", PAGE, re.M)[1]
    definitions = {name: json.loads(f"{{{shared}{options}}}") for name, options in saved}
    assert definitions == {name: each.definition for name, each in RECIPES.items()}


def test_the_storefront_shows_every_recipe():
    templates = (files("nextclick.serving.demo") / "templates").iterdir()
    markup = "".join(template.read_text() for template in templates)
    # Where a template chooses between two placements, the usual one comes last.
    markup = re.sub(r"\{\{ [^{}]+ else '([\w-]+)' \}\}", r"\1", markup)
    assert set(re.findall(r'data-nextclick="(.+?)"', markup)) == set(RECIPES)
