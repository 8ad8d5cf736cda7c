// Each placement's experiment: the verdict, and the arms side by side.
import { at, call, get, getPlacements, getResults } from "./api.js";
import { empty, h, heading, message, redrawFor, select, table } from "./dom.js";
import { change, count, date, money, percent, share } from "./format.js";

/** For each metric: its name, its key in the results, and its format. */
export const METRICS = {
  conversion: ["Conversion", "conversion", percent],
  revenue: ["Revenue per visitor", "revenue_per_visitor", money],
  click_through: ["Click-through", "click_through", percent],
};

export function verdict(result, title) {
  const kind = result.warnings.length ? "warn" : result.status === "winner" ? "good" : "plain";
  return h(`p.note.verdict.${kind}`, title && h("b", title), result.verdict);
}

const range = ({ low, high }, format) =>
  low === null || high === null ? "too few to say" : `${format(low)} to ${format(high)}`;
const estimate = (found, format) => [
  h("b", format(found.value)),
  found.value !== null && h("small", range(found, format)),
];

/** Intervals of the lift on one scale. Click-through often differs tenfold, and would hide the others. */
function lifts(result) {
  const [[baseline], ...others] = Object.entries(result.arms);
  const rows = others
    .flatMap(([arm, { lift }]) =>
      Object.entries(METRICS).map(([metric, [title, key]]) => ({
        label: others.length > 1 ? `${title}: ${arm}` : title,
        metric,
        decides: metric === result.metric,
        ...lift[key],
      })),
    )
    .filter(({ value, decides, metric }) => value !== null && (decides || metric !== "click_through"));
  if (!rows.length) return null;
  const reach =
    Math.min(2, Math.max(0.1, ...rows.flatMap(({ low, high, value }) => [low, high, value].map(Math.abs)))) * 1.05;
  const x = (value) => 50 + 50 * Math.max(-1, Math.min(1, value / reach));
  return h(
    "div.lifts",
    h("h3", `${others.length > 1 ? "Change" : others[0][0]} against ${baseline}`),
    rows.map((row) => {
      const [low, high] = [x(row.low ?? -Infinity), x(row.high ?? Infinity)];
      const kind =
        row.decides && row.low > 0 ? "good" : row.decides && row.high !== null && row.high < 0 ? "bad" : "plain";
      return h(
        "div.lift",
        h("span", row.label, row.decides && h("span.tag", "decides")),
        h(
          `span.interval.${kind}`,
          { "aria-hidden": "true" },
          h("i", { style: { left: `${low}%`, width: `${high - low}%` } }),
          h("u", { style: { left: `${x(row.value)}%` } }),
        ),
        h("span", estimate(row, change)),
      );
    }),
    h(
      "div.lift",
      { "aria-hidden": "true" },
      h("span"),
      h("small.scale", h("span", "worse"), h("span", "no change"), h("span", "better")),
      h("span"),
    ),
  );
}

/** Ends the experiment: the arm's options become the placement's own. */
async function keep(name, arm) {
  const { definition } = (await getResults(name)).arms[arm];
  if (!confirm(`End the experiment on ${name}, and show "${arm}" to every visitor? Its results are kept.`)) return null;
  await call("PUT", at("placements", name), definition);
  return `Every visitor now gets "${arm}" on ${name}.`;
}

function card(result, show, run) {
  const name = result.placement,
    past = result.experiments.filter(({ arms }) => arms.length > 1);
  const periodOf = ({ started, ended }) => (ended ? `${date(started)} to ${date(ended)}` : `Since ${date(started)}`);
  const rows = Object.entries(result.arms).map(([arm, found], place) => [
    [
      arm,
      place === 0 && h("span.tag", "baseline"),
      arm === result.winner && h("span.tag.good", "winner"),
      h("small", `set to ${share(found.share)} of visitors`),
    ],
    count(found.visitors),
    count(found.buyers),
    money(found.revenue),
    ...Object.values(METRICS).map(([, key, format]) => estimate(found[key], format)),
  ]);
  const keepable = result.ended ? [] : Object.keys(result.arms);
  return h(
    "section.panel",
    h(
      "div.bar",
      h("h2", name, h(`span.tag${result.ended ? "" : ".good"}`, result.ended ? "ended" : "running")),
      past.length > 1
        ? select(past.map((one) => [one.experiment, periodOf(one)]).reverse(), result.experiment, show, {
            ariaLabel: `Experiment on ${name}`,
            "data-key": name,
          })
        : h("span.soft", periodOf(result)),
    ),
    verdict(result),
    table(["Arm", "Visitors", "Buyers", "Revenue", ...Object.values(METRICS).map(([title]) => title)], rows),
    lifts(result),
    h(
      "div.controls",
      h("a.button", { href: `#placements?name=${name}`, "data-key": `edit ${name}` }, "Edit the placement"),
      keepable.map((arm) =>
        h(
          arm === result.winner ? "button.primary" : "button",
          { onclick: () => run(() => keep(name, arm)), "data-key": `${name} ${arm}` },
          `End and keep ${arm}`,
        ),
      ),
    ),
  );
}

export function experiments() {
  const body = h("div.stack"),
    outcome = message(),
    chosen = new Map();

  /** The experiment that was chosen, or else the latest, or null if the placement never had one. */
  async function load(name) {
    const current = await getResults(name);
    const wanted = chosen.get(name) ?? current.experiments.findLast(({ arms }) => arms.length > 1)?.experiment;
    return wanted === undefined ? null : wanted === current.experiment ? current : getResults(name, wanted);
  }

  const run = (action) =>
    outcome.run(async () => {
      const text = await action();
      await update();
      return text;
    });

  async function update() {
    const found = (await Promise.all(Object.keys(await getPlacements()).map(load))).filter(Boolean);
    const show = (name) => (experiment) => run(() => void chosen.set(name, experiment));
    redrawFor(body, found, () =>
      found.length
        ? [
            found.map((result) => card(result, show(result.placement), run)),
            h(
              "p.soft",
              "Arms are compared on all that their visitors did, whether or not they clicked a list. The ranges stay valid however often you look. Revenue per visitor caps the largest spenders, so that no single order decides.",
            ),
          ]
        : empty(
            "No experiment yet",
            "An experiment splits a placement's visitors between arms, such as your present widget and nextclick, and tells you which sells more.",
            h("a.button.primary", { href: "#placements" }, "Choose a placement"),
          ),
    );
  }

  return {
    element: h("div.stack", heading("Experiments", "Whether the lists earn more than the alternative."), outcome, body),
    update,
    isCostly: true,
  };
}
