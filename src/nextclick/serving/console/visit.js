// Trying a visit: open items, fill a cart and buy it, as a new or a returning visitor.
import { at, call, get, getPlacements } from "./api.js";
import {
  arrowKeys,
  checkbox,
  field,
  form,
  h,
  heading,
  message,
  mistake,
  panel,
  redraw,
  redrawFor,
  select,
} from "./dom.js";
import { counted, date } from "./format.js";
import { cardFields, itemsOf, listed, titleOf } from "./items.js";
import { goalChoices } from "./options.js";
import { picker } from "./picker.js";

const LENGTH = 10,
  TRAIL = 12;
const VERBS = { view: "Opened", cart: "Carted", purchase: "Bought" };

const newId = () => `console-${Date.now()}-${Math.random().toString(36).slice(2)}`;
const describe = (id) => get(at("items", id)).catch(() => ({ id, attributes: {} }));

/** A reason may name an item just before a count, as in "with Size 3 12 times". */
function withQuotedTitle(item, titles) {
  const named = titles.filter((title) => item.reason?.includes(` ${title}`)),
    [longest] = named.sort((one, other) => other.length - one.length);
  if (!longest || /^\d+$/.test(longest)) return item; // a bare number may be the count itself
  return { ...item, reason: item.reason.replace(` ${longest}`, () => ` “${longest}”`) };
}

function cartOf(events) {
  const since = events.slice(events.findLastIndex(({ event }) => event === "purchase") + 1);
  return [...new Set(since.filter(({ event }) => event === "cart").map(({ id }) => id))];
}

// The visit outlives a look at another screen. Each step is also in the browser's history, for Back.
let lastVisit;
const visitOf = ({ events, session, visitor }) => ({ events, session, visitor });

export function visit(overview, parameters) {
  const outcome = message(),
    trail = h("ol.trail", { ariaLabel: "This visit" }),
    actions = h("div.controls"),
    past = h("div");
  const list = arrowKeys(h("ol.list", { ariaLabel: "Recommendations" }), "button.item"),
    title = h("h2"),
    choices = h("div.fields");
  const state = { events: [], session: newId(), visitor: null, definition: { n: LENGTH }, learns: false };
  const resumed = history.state?.visit ?? (parameters.has("item") ? undefined : lastVisit);
  Object.assign(state, resumed);
  let isEmpty = true,
    drawnFor;

  function query({ events, visitor, definition }) {
    const { arms, baseline, metric, ...options } = definition;
    const items = events.map(({ id, event }) => [id, event]);
    return { ...options, items, visitor_id: visitor ?? undefined, fields: cardFields(), explain: true };
  }

  /** The visit changes only once the service has answered, so a failed click never comes back later. */
  async function apply(changes = {}, added = [], isStep = false) {
    const next = { ...state, ...changes };
    next.events = [...next.events, ...added];
    // The clicks of a trial never join a real visitor's history.
    for (const { id, event } of next.learns && !next.visitor ? added : []) {
      await call("POST", "v1/preview", {
        session_id: next.session,
        click: id,
        event,
        click_id: `${next.events.length} ${id}`,
        n: 1,
      });
    }
    const found = itemsOf(await call("POST", "v1/preview", query(next)));
    const recent = next.events.slice(-TRAIL),
      described = await Promise.all(recent.map(({ id }) => describe(id)));
    Object.assign(state, { ...next, learns: state.learns });
    lastVisit = visitOf(state);
    if (element.isConnected) history[isStep ? "pushState" : "replaceState"]({ visit: lastVisit }, "");
    learning.firstChild.disabled = Boolean(state.visitor);
    past.hidden = state.visitor !== past.dataset.visitor;
    drawTrail(recent, described);
    drawList(found.map((item) => withQuotedTitle(item, described.map(titleOf))));
  }

  /** A step is the visitor's own doing, which Back undoes. */
  const act = (changes, added, isStep = true) =>
    outcome.run(async () => {
      await apply(changes, added, isStep);
      if (!added || !isStep) return;
      (list.querySelector("button.item") ?? title).focus({ preventScroll: true });
      if (title.getBoundingClientRect().top < 0 || list.getBoundingClientRect().top > innerHeight - 120)
        trail.scrollIntoView({ block: "start" });
    });

  // The second press of a double click would land on whatever took the item's place.
  const onPress =
    (id, event) =>
    ({ detail }) =>
      detail < 2 && act({}, [{ id, event }]);

  function drawTrail(recent, described) {
    redraw(
      trail,
      recent.map(({ event }, place) => h(`li.${event}`, h("small", VERBS[event]), titleOf(described[place]))),
    );
    const cart = cartOf(state.events),
      last = state.events.at(-1);
    redraw(
      actions,
      last?.event === "view" &&
        !cart.includes(last.id) &&
        h("button", { onclick: onPress(last.id, "cart") }, "Cart the opened item"),
      cart.length > 0 &&
        h(
          "button.primary",
          {
            onclick: () =>
              act(
                {},
                cart.map((id) => ({ id, event: "purchase" })),
              ),
          },
          `Buy ${counted(cart.length, "item")}`,
        ),
      h("button", { onclick: () => act({ events: [], session: newId() }), "data-key": "new" }, "New visit"),
    );
  }

  function drawList(found) {
    isEmpty = !found.length;
    title.textContent = state.events.length
      ? "Recommended next"
      : state.visitor
        ? "Their home page"
        : "A new visitor's home page";
    redraw(
      list,
      found.map((item, place) =>
        h(
          "li",
          h("button.item", { onclick: onPress(item.id, "view") }, listed(item, place)),
          h(
            "button.small",
            { onclick: onPress(item.id, "cart"), ariaLabel: `Add to cart: ${titleOf(item)}` },
            "Add to cart",
          ),
        ),
      ),
      isEmpty &&
        h(
          "li.soft",
          h(
            "span",
            "Nothing to list yet. ",
            h("a", { href: "#setup" }, "Send clicks or add items"),
            ", and the list appears here.",
          ),
        ),
    );
  }

  async function become(visitor) {
    const clicks = visitor ? (await get(at("visitors", visitor))).clicks : [];
    if (visitor && !clicks.length)
      throw mistake(
        visitorInput,
        `Nothing is held on the visitor "${visitor}". Use a visitor or customer id from your log.`,
      );
    await apply({ visitor: visitor || null, events: [], session: newId() }, [], true);
    const bought = clicks.filter(({ event }) => event === "purchase");
    const lately = await Promise.all(
      [...new Set((bought.length ? bought : clicks).map(({ item_id }) => item_id).reverse())].slice(0, 3).map(describe),
    );
    past.dataset.visitor = visitor;
    past.hidden = false;
    redraw(
      past,
      visitor &&
        h(
          "p.note.plain",
          `${counted(new Set(clicks.map(({ session }) => session)).size, "earlier session")} and ${counted(bought.length, "purchase")}`,
          `${clicks.at(-1).time ? `, last on ${date(clicks.at(-1).time)}` : ""}. Lately ${bought.length ? "bought" : "opened"}: ${lately.map(titleOf).join(", ")}.`,
        ),
    );
  }

  const visitorInput = h("input", {
    value: state.visitor ?? "",
    placeholder: "Empty for a new visitor",
    autocomplete: "off",
  });
  const learning = checkbox("Let the model learn these clicks", false, (checked) => (state.learns = checked));
  const element = h(
    "div.stack",
    heading("Try a visit", "Click as a visitor would, and watch the list change. It counts in no results."),
    h(
      "div.split",
      panel(
        null,
        picker("Open an item", ({ id }) => act({}, [{ id, event: "view" }])),
        choices,
        form(
          ".inline",
          () => outcome.run(() => become(visitorInput.value.trim())),
          field("Returning visitor's id", visitorInput),
          h("button", { type: "submit" }, "Use"),
        ),
        past,
        learning,
      ),
      panel(null, trail, h("div.bar", Object.assign(title, { tabIndex: -1 }), actions), outcome, list),
    ),
  );

  async function update(latest) {
    overview = latest;
    const lists = new Map([
      ...goalChoices(overview)
        .filter(([goal]) => overview.goals.includes(goal))
        .map(([goal, text]) => [text, { n: LENGTH, goal }]),
      ...Object.entries(await getPlacements()).map(([name, definition]) => [`Placement: ${name}`, definition]),
    ]);
    const names = [...lists.keys()];
    redrawFor(choices, [...lists], () =>
      field(
        "List",
        select(
          names.map((name) => [name, name]),
          state.name ?? names[0],
          (name) => act({ name, definition: lists.get(name) }, undefined, false),
        ),
      ),
    );
    const size = `${overview.model_clicks} ${overview.catalogue_items}`,
      item = drawnFor === undefined && !resumed && parameters.get("item");
    if (isEmpty && drawnFor !== size) await act({}, item ? [{ id: item, event: "view" }] : undefined, false);
    drawnFor = size;
  }

  const address = location.hash;
  function goBack({ state: entry }) {
    if (!element.isConnected) removeEventListener("popstate", goBack);
    else if (entry?.visit && location.hash === address) act(entry.visit, undefined, false);
  }
  addEventListener("popstate", goBack);

  return { element, update };
}
