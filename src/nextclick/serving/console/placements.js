// The list of placements, the recipes for a new one, or the editor of the one that the address names.
import { getPlacements } from "./api.js";
import { empty, h, heading, redraw, redrawFor } from "./dom.js";
import { addressOfSaved, newWork, unsaved } from "./draft.js";
import { editor } from "./editor.js";
import { counted } from "./format.js";
import { goalChoices, modelName } from "./options.js";
import { addressOf, getRecipes, recipeCards } from "./recipes.js";
import { readRules } from "./rules.js";
import { readPlacement } from "./versions.js";

const newButton = (text) => h("a.button.primary", { href: "#placements?new" }, text);
const backLink = () => h("a", { href: "#placements" }, "← All placements");

function savedCard(name, definition, overview) {
  const { rows, locked } = readRules(definition),
    rules = rows.length + locked.length,
    href = addressOfSaved(name);
  const facts = [
    modelName(definition.model),
    counted(definition.n ?? 20, "item"),
    definition.goal && new Map(goalChoices(overview)).get(definition.goal),
    rules > 0 && counted(rules, "rule"),
  ];
  return h(
    "li",
    h(
      "a.panel",
      { href, "data-key": name },
      h(
        "h2",
        name,
        definition.arms && h("span.tag.good", "experiment running"),
        unsaved.has(href) && h("span.tag.warn", "unsaved changes"),
      ),
      h("span.soft", facts.filter(Boolean).join(" · ")),
      overview.roles.title &&
        !definition.fields?.length &&
        h("span.note.warn", "Its cards show only ids. Open it, and choose what pages receive."),
      definition.arms && h("span.soft", `Arms: ${Object.keys(definition.arms).join(", ")}`),
    ),
  );
}

const draftCard = ({ address, name }) =>
  h(
    "li",
    h(
      "a.panel",
      { href: address, "data-key": address },
      h("h2", name || "No name yet", h("span.tag.warn", "unsaved draft")),
      h("span.soft", "Pages cannot use it until you open it and save it."),
    ),
  );

function listScreen() {
  const body = h("div");
  async function update(overview) {
    const all = await getPlacements();
    const drafts = [...unsaved.values()].filter((work) => !work.version || !Object.hasOwn(all, work.name));
    redrawFor(body, [all, [...unsaved.keys()]], () => {
      const saved = Object.entries(all).map(([name, definition]) => savedCard(name, definition, overview));
      if (saved.length || drafts.length) return h("ul.placements", drafts.map(draftCard), saved);
      return empty(
        "No placement yet",
        "Most shops start with one on the product page, then add the cart and the home page.",
        newButton("Create a placement"),
      );
    });
  }
  const text = "The spots on your pages that show a list, each with its own rules.";
  return { element: h("div.stack", heading("Placements", text, newButton("New placement")), body), update };
}

/** A screen that is drawn once, as a poll must not disturb someone who is typing. */
function steadyScreen(top, draw) {
  const body = h("div");
  async function update(overview) {
    if (body.firstChild) return body.firstChild.resume?.();
    const content = await draw(overview);
    if (!body.firstChild) redraw(body, content);
  }
  return { element: h("div.stack", top, body), update };
}

function freeName(wanted, taken) {
  let name = wanted;
  for (let number = 2; Object.hasOwn(taken, name); number++) name = `${wanted}-${number}`;
  return name;
}

async function editNew(recipeName, overview) {
  const [recipes, taken] = await Promise.all([getRecipes(), getPlacements()]);
  const recipe = recipes.find(({ name, needs }) => name === recipeName && !needs.length);
  if (!recipe) return recipeCards(recipes);
  const address = addressOf(recipe);
  const work = unsaved.get(address) ?? newWork(address, freeName(recipe.name, taken), null, recipe.definition);
  return editor(work, recipe, overview);
}

async function editSaved(name, overview) {
  const [recipes, version] = await Promise.all([getRecipes(), readPlacement(name)]);
  const address = addressOfSaved(name);
  const work = unsaved.get(address) ?? (version && newWork(address, name, version, version.definition));
  if (!work) return empty("There is no such placement", "It may have been deleted.", newButton("Create a placement"));
  const alike = recipes.filter(({ definition }) => definition.model === work.draft.options.model);
  return editor(work, alike.find((recipe) => recipe.name === name) ?? alike[0], overview);
}

export function placements(_, parameters) {
  const [name, recipe] = [parameters.get("name"), parameters.get("new")];
  if (name !== null) return steadyScreen(heading(name, backLink()), (overview) => editSaved(name, overview));
  if (recipe === null) return listScreen();
  const text = recipe ? backLink() : "Choose what it shows. You can change everything afterwards.";
  return steadyScreen(heading("New placement", text), (overview) => editNew(recipe, overview));
}
