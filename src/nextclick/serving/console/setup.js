// The steps from an empty service to an experiment. Each is ticked off as it happens.
import { getPlacements, getResults } from "./api.js";
import { code, h, heading, message, redrawFor } from "./dom.js";
import { counted } from "./format.js";
import { firstClick, orderPage, productPage, serveCommand } from "./snippets.js";
import { uploadButton } from "./upload.js";

/** Each step is its title, what shows that it is done, and its instructions. */
function steps(overview, results, upload) {
  const names = results.map(({ placement }) => placement),
    name = names[0] ?? "product";
  const total = (count) => results.flatMap(({ days }) => days).reduce((sum, day) => sum + day[count], 0);
  const running = results.filter(({ status }) => status !== "no_experiment");
  return [
    [
      "Add your products",
      overview.catalogue_items > 0 && `${counted(overview.catalogue_items, "item")} in the catalogue`,
      () => [
        h(
          "p",
          "A product feed gives the cards their titles, pictures and prices. It can be a Google Merchant feed, a Shopify export, or any table with an id for each item.",
        ),
        upload,
      ],
    ],
    [
      "Send the first click",
      overview.model_clicks > 0 && `${counted(overview.model_clicks, "event")} learned`,
      () => [
        h(
          "p",
          "Put the id of one of your items in this command, and run it. This step is ticked off when the click arrives.",
        ),
        code(firstClick(overview.keys)),
        h(
          "p.soft",
          "If you have past clicks or orders, start from them instead: ",
          h("code", "nextclick fit export.csv -o YOUR-FOLDER"),
        ),
      ],
    ],
    [
      "Create a placement",
      names.length > 0 && names.join(", "),
      () => [
        h("p", "A placement is a named spot on your pages, with the rules for its list."),
        h("a.button.primary", { href: "#placements?new" }, "Create a placement"),
      ],
    ],
    [
      "Let your site call the service",
      overview.allow_origin.join(", "),
      () => [
        h(
          "p",
          `Pages may only call from the sites that you name. Start the service again with your shop's address${overview.keys ? "" : ", and with keys"}:`,
        ),
        code(serveCommand(!overview.keys)),
      ],
    ],
    [
      "Add the script to your pages",
      total("requests") > 0 && `${counted(total("requests"), "list")} asked for`,
      () => [
        h(
          "p",
          "Paste this into your product page, with the item's id filled in by your template. Nothing is stored or recorded until the page gives consent.",
        ),
        code(productPage(name)),
      ],
    ],
    [
      "Report orders",
      total("purchases") > 0 && "purchases are being counted",
      () => [
        h(
          "p",
          "On the page that confirms an order, add this after the script and the consent. Each value is the total of that line.",
        ),
        code(orderPage()),
      ],
    ],
    [
      "Start an experiment",
      running.length > 0 && `running on ${running.map(({ placement }) => placement).join(", ")}`,
      () => [
        h(
          "p",
          "Show the list to half of your visitors, and your present widget or nothing to the rest, to learn what it earns.",
        ),
        h("a.button", { href: names.length ? `#placements?name=${name}` : "#placements?new" }, "Open the placement"),
      ],
    ],
  ];
}

export function setup() {
  const outcome = message(),
    upload = h("div", uploadButton(outcome)),
    list = h("ol.steps");
  let next;

  function draw([title, done, instructions], place, isNext) {
    const item = list.children[place] ?? list.appendChild(h("li", h("details.panel", h("summary"), h("div.stack"))));
    const [summary, body] = item.firstChild.children,
      content = instructions();
    item.className = done ? "done" : "";
    redrawFor(summary, done, () => [
      h("span.number", { "aria-hidden": "true" }, done ? "✓" : place + 1),
      h("h2", title),
      done && h("small", `Done: ${done}`),
    ]);
    redrawFor(
      body,
      content.map((part) => part.textContent + part.href),
      () => content,
    );
    if (isNext !== undefined) item.firstChild.open = isNext;
  }

  async function update(overview) {
    const results = await Promise.all(Object.keys(await getPlacements()).map((name) => getResults(name)));
    const all = steps(overview, results, upload),
      first = all.findIndex(([, done]) => !done);
    for (const [place, step] of all.entries()) {
      const changes = first !== next && [first, next].includes(place);
      draw(step, place, changes ? place === first : undefined);
    }
    next = first;
  }

  return {
    element: h(
      "div.stack.narrow",
      heading("Set up", "From your products to proof of what the lists earn."),
      outcome,
      list,
    ),
    update,
  };
}
