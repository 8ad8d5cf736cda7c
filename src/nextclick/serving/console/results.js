// What the lists earned, by day and by placement.
import { at, get, getPlacements, getResults } from "./api.js";
import { chart } from "./chart.js";
import { empty, field, h, heading, message, panel, redraw, redrawFor, select, table, tile } from "./dom.js";
import { verdict } from "./experiments.js";
import { FIGURES, formatOf, MEANINGS, withLists } from "./figures.js";
import { compact, count, counted, day, percent } from "./format.js";
import { daysOf, inWords, periodControls } from "./period.js";

const COLOURS = 6;
const OF_LISTS = ["lists", "seen", "clicks", "credited_carts", "credited_purchases", "credited_revenue"];
// One visitor may see several placements, so these are never added up across placements.
const OF_VISITORS = ["orders", "revenue"];
const chosen = { period: { length: 14 }, placement: null, measure: "credited_revenue" };

const namesOf = (figures) => figures.map((figure) => FIGURES[figure]);
const sumOf = (rows, figure) => rows.reduce((sum, row) => sum + row[figure], 0);
const cells = (rows, figures, currency) => figures.map((figure) => formatOf(figure, currency)(sumOf(rows, figure)));

function rowsByDay(rows, days) {
  const grouped = Map.groupBy(rows, (row) => row.day);
  return days.map((one) => grouped.get(one) ?? []);
}

async function download(name) {
  const href = URL.createObjectURL(
    new Blob([await get(`${at("placements", name)}/results.csv`)], { type: "text/csv" }),
  );
  h("a", { href, download: `${name}-results.csv` }).click();
  URL.revokeObjectURL(href);
}

export function results() {
  const controls = h("div.controls"),
    summary = h("div.stack"),
    plot = h("div"),
    byPlacement = h("div"),
    byDay = h("div");
  const outcome = message(),
    body = h("div.stack");
  let all = [];

  const choose = (name) => (value) => {
    chosen[name] = value;
    draw();
  };
  const measures = OF_LISTS.toReversed().map((figure) => [figure, FIGURES[figure]]);
  const figures = [
    summary,
    h(
      "section.panel",
      h(
        "div.bar",
        h("h2", "By day"),
        select(measures, chosen.measure, choose("measure"), { ariaLabel: "Figure to draw" }),
      ),
      plot,
      h("details", h("summary", "Show the days as a table"), byDay),
    ),
    panel(
      "By placement",
      byPlacement,
      outcome,
      h(
        "p.soft",
        MEANINGS,
        "Some of that would have happened anyway: ",
        h("a", { href: "#experiments" }, "an experiment"),
        " shows what the lists add. Days are in UTC.",
      ),
    ),
  ];

  function drawChart(shown, days, currency) {
    const title = FIGURES[chosen.measure],
      format = formatOf(chosen.measure, currency);
    const others = { name: "Others", rows: shown.slice(COLOURS - 1).flatMap(({ rows }) => rows) };
    const groups = shown.length > COLOURS ? [...shown.slice(0, COLOURS - 1), others] : shown;
    const series = groups.map(({ name, rows }) => ({
      name,
      values: rowsByDay(rows, days).map((own) => sumOf(own, chosen.measure)),
    }));
    redrawFor(plot, [title, series, days, currency], () =>
      chart({ title: `${title} by day`, kind: "bars", labels: days.map(day), series, format, axisFormat: compact }),
    );
  }

  function draw() {
    const names = all.map(({ placement }) => placement),
      days = daysOf(chosen.period);
    if (!names.includes(chosen.placement)) chosen.placement = null;
    redrawFor(
      controls,
      names,
      () =>
        names.length > 0 && [
          field(
            "Placement",
            select(
              [[null, "All placements"], ...names.map((name) => [name, name])],
              chosen.placement,
              choose("placement"),
            ),
          ),
          periodControls(chosen.period, draw),
        ],
    );
    redrawFor(body, names.length > 0, () =>
      names.length
        ? figures
        : empty(
            "No results yet",
            "Results are counted for each placement: a named spot on your pages that shows a list.",
            h("a.button.primary", { href: "#setup" }, "Set up your shop"),
          ),
    );
    if (!names.length) return;

    const { currency } = all[0];
    const isInPeriod = (row) => row.day >= days[0] && row.day <= days.at(-1);
    const shown = all
      .filter(({ placement }) => [null, placement].includes(chosen.placement))
      .map((result) => ({
        result,
        name: result.placement,
        rows: withLists(result.days).filter(isInPeriod),
      }));
    const rows = shown.flatMap((one) => one.rows),
      sum = Object.fromEntries(OF_LISTS.map((figure) => [figure, sumOf(rows, figure)]));
    const figureTile = (figure, detail) => tile(FIGURES[figure], formatOf(figure, currency)(sum[figure]), detail);
    const running = shown.map(({ result }) => result).filter(({ status }) => status !== "no_experiment");
    redrawFor(summary, [sum, chosen.period, currency, running.map((result) => result.verdict)], () => [
      h(
        "dl.tiles",
        figureTile("credited_revenue", inWords(chosen.period)),
        figureTile("credited_purchases", `and ${counted(sum.credited_carts, "credited cart")}`),
        figureTile("clicks", sum.lists ? `${percent(sum.clicks / sum.lists)} of lists served` : "on recommended items"),
        figureTile("lists", `${count(sum.seen)} seen`),
      ),
      running.map((result) =>
        verdict(
          result,
          h("a", { href: "#experiments", "data-key": result.placement }, `Experiment on ${result.placement}`),
        ),
      ),
    ]);
    drawChart(shown, days, currency);
    redrawFor(byDay, [days, rows], () =>
      table(
        ["Day", ...namesOf(OF_LISTS)],
        rowsByDay(rows, days)
          .map((one, at) => [day(days[at]), ...cells(one, OF_LISTS, currency)])
          .reverse(),
      ),
    );
    redraw(
      byPlacement,
      table(
        ["Placement", ...namesOf(OF_LISTS), ...namesOf(OF_VISITORS), "All days"],
        shown.map(({ name, rows, result }) => [
          h("a", { href: `#placements?name=${name}`, "data-key": name }, name),
          ...cells(rows, OF_LISTS, currency),
          ...cells(result.days.filter(isInPeriod), OF_VISITORS, currency),
          h(
            "button.link",
            {
              onclick: () => outcome.run(() => download(name)),
              "data-key": `csv ${name}`,
              ariaLabel: `Export CSV of ${name}`,
            },
            "Export CSV",
          ),
        ]),
      ),
    );
  }

  async function update() {
    const latest = await Promise.all(Object.keys(await getPlacements()).map((name) => getResults(name)));
    if (body.drawnFor && JSON.stringify(latest) === JSON.stringify(all)) return;
    all = latest;
    draw();
  }

  return {
    element: h("div.stack", heading("Results", "What visitors did with your lists.", controls), body),
    update,
    isCostly: true,
  };
}
