// The usual widgets, from which a new placement starts.
import { get } from "./api.js";
import { h } from "./dom.js";
import { unsaved } from "./draft.js";

export const getRecipes = async () => (await get("v1/recipes")).recipes;
export const addressOf = (recipe) => `#placements?new=${recipe.name}`;

function card(recipe) {
  const text = [h("span", `${recipe.lists}.`), h("small", `Goes on: ${recipe.goes_on.toLowerCase()}`)];
  if (recipe.needs.length) {
    const catalogue = h("a", { href: "#catalogue" }, "your catalogue");
    const remedy = h("small", `It needs a column for ${recipe.needs.join(" and ")} in `, catalogue, ".");
    return h("li", h("div.panel.lacking", h("h2", recipe.widget), text, remedy));
  }
  const tag = unsaved.has(addressOf(recipe)) && h("span.tag.warn", "unsaved draft");
  return h("li", h("a.panel", { href: addressOf(recipe) }, h("h2", recipe.widget, tag), text));
}

export const recipeCards = (recipes) =>
  h("ul.placements", recipes.toSorted((one, other) => one.needs.length - other.needs.length).map(card));
