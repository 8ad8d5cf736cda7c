// Each placement's experiment: the verdict, and the arms side by side.
import { getPlacements, getResults } from "./api.js";
import { empty, h, heading, message, redrawFor, select, table } from "./dom.js";
import { FIGURES, formatOf, MEANINGS, moneyIn } from "./figures.js";
import { change, date, percent, share } from "./format.js";
import { isStale, readPlacement, savePlacement } from "./versions.js";

const TOTALS = ["visitors", "buyers", "orders", "revenue", "credited_revenue"];

/** For each metric: its name, its key in the results, and its format in a currency. */
export const METRICS = {
  conversion: ["Conversion", "conversion", () => percent],
  revenue: ["Revenue per visitor", "revenue_per_visitor", moneyIn],
  click_through: ["Click-through", "click_through", () => percent],
};

export function verdict(result, title) {
  const kind = result.warnings.length ? "warn" : result.status === "winner" ? "good" : "plain";
  const [advice, ...reasons] = result.verdict.split(/(?<=\.) /);
  const hasVisitors = Object.values(result.arms).some(({ visitors }) => visitors > 0);
  if (!hasVisitors && !result.ended)
    reasons.push("No visitor has come yet. Check that the placement is on your pages.");
  return h(`p.note.verdict.${kind}`, title && h("b", title), h("strong", advice), " ", reasons.join(" "));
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
  // A wide range may run off the scale, but an estimate never does.
  const widestRange = Math.max(0.1, ...rows.flatMap(({ low, high }) => [low, high].map(Math.abs)));
  const reach = Math.max(1.05 * Math.min(2, widestRange), ...rows.map(({ value }) => 1.25 * Math.abs(value)));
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

function changedElsewhere({ kept }) {
  const what = kept ? `has already ended, and "${kept}" was kept` : "has already ended, or its settings have changed";
  return new Error(
    `Changed elsewhere: this experiment ${what}. Nothing has been overwritten. Leave it so, or edit the placement.`,
  );
}

/** Ends the experiment that is shown: the arm's options become the placement's own. */
async function keep({ placement: name, experiment }, arm) {
  // The version is read first, so any change that the results miss makes it stale.
  const version = await readPlacement(name);
  if (!version) throw new Error(`Changed elsewhere: ${name} has been deleted, so there is no experiment to end.`);
  const latest = await getResults(name, experiment);
  if (latest.ended) throw changedElsewhere(latest);
  if (!confirm(`End the experiment on ${name}, and show "${arm}" to every visitor? Its results are kept.`)) return null;
  try {
    await savePlacement(name, latest.arms[arm].definition, version);
  } catch (error) {
    throw isStale(error) ? changedElsewhere(await getResults(name, experiment)) : error;
  }
  return `Every visitor now gets "${arm}" on ${name}.`;
}

function card(result, show, end, outcome) {
  const name = result.placement,
    past = result.experiments.filter(({ arms }) => arms.length > 1);
  const periodOf = ({ started, ended }) => (ended ? `${date(started)} to ${date(ended)}` : `Since ${date(started)}`);
  const rows = Object.entries(result.arms).map(([arm, found], place) => [
    [
      arm,
      place === 0 && h("span.tag", "baseline"),
      arm === result.winner && h("span.tag.good", "winner"),
      arm === result.kept && h("span.tag.good", "kept"),
      h("small", `set to ${share(found.share)} of visitors`),
    ],
    ...TOTALS.map((figure) => formatOf(figure, result.currency)(found[figure])),
    ...Object.values(METRICS).map(([, key, formatIn]) => estimate(found[key], formatIn(result.currency))),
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
    table(["Arm", ...TOTALS.map((figure) => FIGURES[figure]), ...Object.values(METRICS).map(([title]) => title)], rows),
    lifts(result),
    outcome,
    h(
      "div.controls",
      h("a.button", { href: `#placements?name=${name}`, "data-key": `edit ${name}` }, "Edit the placement"),
      keepable.map((arm) =>
        h(
          arm === result.winner ? "button.primary" : "button",
          { onclick: () => end(arm), "data-key": `${name} ${arm}` },
          `End and keep ${arm}`,
        ),
      ),
    ),
  );
}

export function experiments() {
  const body = h("div.stack"),
    outcomes = new Map(),
    chosen = new Map();

  /** The experiment that was chosen, or else the latest, or null if the placement never had one. */
  async function load(name) {
    const current = await getResults(name);
    const wanted = chosen.get(name) ?? current.experiments.findLast(({ arms }) => arms.length > 1)?.experiment;
    return wanted === undefined ? null : wanted === current.experiment ? current : getResults(name, wanted);
  }

  /** Each placement has one, beside its buttons, which lasts when the cards are drawn again. */
  function outcomeOf(name) {
    if (!outcomes.has(name)) {
      outcomes.set(name, message());
      outcomes.get(name).dataset.key = `outcome ${name}`;
    }
    return outcomes.get(name);
  }

  function cardOf(result) {
    const name = result.placement,
      outcome = outcomeOf(name);
    const show = (experiment) =>
      outcome.run(() => {
        chosen.set(name, experiment);
        return update();
      });
    const end = (arm) => outcome.run(() => keep(result, arm).finally(update));
    return card(result, show, end, outcome);
  }

  async function update() {
    const found = (await Promise.all(Object.keys(await getPlacements()).map(load))).filter(Boolean);
    const deleted = [...outcomes.keys()].filter((name) => !found.some(({ placement }) => placement === name));
    redrawFor(body, found, () => [
      deleted.map(outcomeOf),
      found.length
        ? [
            found.map(cardOf),
            h(
              "p.soft",
              "Figures cover the whole experiment. ",
              MEANINGS,
              "Arms are compared on all that their visitors did, whether or not they clicked a list. The ranges stay valid however often you look. Revenue per visitor caps the largest spenders, so that no single order decides.",
            ),
          ]
        : empty(
            "No experiment yet",
            "An experiment splits a placement's visitors between arms, such as your present widget and nextclick, and tells you which sells more.",
            h("a.button.primary", { href: "#placements" }, "Choose a placement"),
          ),
    ]);
  }

  return {
    element: h("div.stack", heading("Experiments", "Whether the lists earn more than the alternative."), body),
    update,
    isCostly: true,
  };
}
