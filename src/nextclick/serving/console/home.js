// The first screen: is it working, does anything need the owner, and what has it earned?
import { getPlacements, getResults } from "./api.js";
import { chart } from "./chart.js";
import { h, heading, panel, redrawFor, tile } from "./dom.js";
import { verdict } from "./experiments.js";
import { withLists } from "./figures.js";
import { compact, count, counted, day, duration, money, period, sentence, share } from "./format.js";
import { daysOf } from "./period.js";

const DAYS = 14,
  RESULTS_AGE_MS = 15_000;
const MOST_FAILED = 0.01, // of requests; stray calls fail on any public address
  VISITORS_FOR_AN_ORDER = 500,
  DAYS_OF_ROOM = 14;

const total = (rows, name) => rows.reduce((sum, row) => sum + row[name], 0);
const isFailing = (now) => now.failed_requests > MOST_FAILED * now.requests;

function standing(now) {
  const recently = `in the last ${period(now.window_seconds)}`;
  if (!now.ready) return ["bad", "No. It cannot make lists at present.", "The cause is under What needs you."];
  if (!now.health.writable) return ["bad", "Only in part.", "It shows lists, but records no clicks or orders."];
  if (isFailing(now))
    return [
      "warn",
      now.failed_requests === now.requests ? "No. Every request fails." : "Only in part.",
      `${count(now.failed_requests)} of ${counted(now.requests, "request")} failed ${recently}.`,
    ];
  if (!now.requests) return ["plain", "It is ready, and waiting.", `Your shop has sent no request ${recently}.`];
  return [
    "good",
    "Yes, it is working.",
    `It answered ${counted(now.requests - now.failed_requests, "request")} ${recently}, half of them within ${duration(now.latency_ms.median)}.`,
  ];
}

/** Each need is its text, and the address and words of a link to the remedy. */
function serviceNeeds(now) {
  const needs = now.problem_list.map((problem) => [sentence(problem), "#health", "Open Health"]);
  if (isFailing(now)) {
    const failed = `${share(now.failed_requests / now.requests)} of requests fail.`;
    needs.push([`${failed} The commonest cause: ${now.errors[0].cause}.`, "#health", "See the errors"]);
  }
  if (now.health.writable && now.health.days_until_full < DAYS_OF_ROOM)
    needs.push(["At today's growth, the service runs out of room within two weeks.", "#health", "See the storage"]);
  if (!now.catalogue_items)
    needs.push(["There is no product feed, so cards have no titles or pictures.", "#catalogue", "Add your products"]);
  return needs;
}

function placementNeeds(results) {
  const needs = [],
    rows = results.flatMap(({ days }) => days);
  if (!total(rows, "requests")) needs.push(["No page has shown one of your lists yet.", "#setup", "Finish setting up"]);
  if (total(rows, "visitors") >= VISITORS_FOR_AN_ORDER && !total(rows, "purchases"))
    needs.push(["Visitors come, but no order has been reported.", "#setup", "Report orders"]);
  for (const { placement, advice, warnings } of results) {
    if (["switch", "stop"].includes(advice))
      needs.push([`The experiment on ${placement} has its answer.`, "#experiments", "End it"]);
    for (const warning of warnings) needs.push([`On ${placement}: ${warning}`, "#experiments", "Open Experiments"]);
  }
  return needs;
}

function drawNeeds(needs, robots) {
  const rows = needs.map(([text, href, words]) =>
    h("li", h("span", text), h("a", { href, "data-key": `${href} ${words}` }, words)),
  );
  return [
    rows.length ? h("ul.needs", rows) : h("p.note.good", "Nothing needs you."),
    robots > 0 &&
      h(
        "p.soft",
        `Set aside as robots, and left out of these figures: ${counted(robots, "visitor")}. `,
        h("a", { href: "#health", "data-key": "robots" }, "See why"),
      ),
  ];
}

function drawEarnings(results) {
  const days = daysOf({ length: DAYS }),
    rows = results.flatMap((result) => withLists(result.days)).filter((row) => days.includes(row.day));
  const revenueOn = (one) =>
    total(
      rows.filter((row) => row.day === one),
      "credited_revenue",
    );
  const revenue = total(rows, "credited_revenue"),
    recently = `in the last ${DAYS} days`;
  const running = results.filter(({ advice }) => advice);
  return [
    h(
      "dl.tiles",
      tile("Credited revenue", money(revenue, results[0]?.currency), recently),
      tile("Credited purchases", count(total(rows, "credited_purchases")), "after a click on a list"),
      tile("Clicks", count(total(rows, "clicks")), "on recommended items"),
      tile("Lists served", count(total(rows, "lists")), `in ${counted(results.length, "placement")}`),
    ),
    running.map((result) => verdict(result, `Experiment on ${result.placement}`)),
    revenue > 0 &&
      panel(
        "Credited revenue by day",
        chart({
          title: "Credited revenue by day",
          kind: "bars",
          labels: days.map(day),
          series: [{ name: "credited", values: days.map(revenueOn) }],
          format: money,
          axisFormat: compact,
        }),
      ),
    h(
      "p.soft",
      "Some credited sales would have happened anyway. ",
      h("a", { href: "#experiments", "data-key": "experiments" }, "An experiment"),
      " shows what the lists add, and ",
      h("a", { href: "#results", "data-key": "results" }, "Results"),
      " has each placement.",
    ),
  ];
}

export function home() {
  const working = h("div"),
    needed = h("div.stack"),
    earned = h("div.stack", h("p.soft", "Counting…"));
  let results,
    countedAt = 0;

  const say = (kind, answer, detail) =>
    redrawFor(working, [answer, detail], () => h(`p.note.${kind}`, h("b", answer), detail));

  function fail() {
    say("bad", "Not at the moment.", "The console gets no figures from the service.");
    redrawFor(needed, null, () => h("p.note.warn", "See the notice at the top of this page."));
  }

  async function update(now) {
    say(...standing(now));
    if (Date.now() - countedAt > RESULTS_AGE_MS) {
      results = await Promise.all(Object.keys(await getPlacements()).map((name) => getResults(name)));
      countedAt = Date.now();
      redrawFor(earned, results, () => drawEarnings(results));
    }
    const needs = [...serviceNeeds(now), ...placementNeeds(results)],
      robots = total(now.robots, "visitors");
    redrawFor(needed, [needs, robots], () => drawNeeds(needs, robots));
  }

  return {
    element: h(
      "div.stack",
      heading("Overview"),
      h("div.columns", panel("Is it working?", working), panel("What needs you?", needed)),
      h("h2", "What has it earned?"),
      earned,
    ),
    update,
    fail,
  };
}
