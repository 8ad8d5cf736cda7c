// The service's traffic, errors, latency and size.
import { at, call } from "./api.js";
import { chart } from "./chart.js";
import { h, heading, message, panel, redrawFor, table, tile } from "./dom.js";
import { bytes, compact, count, counted, date, duration, percent, period, sentence, share } from "./format.js";

const STORES = { sqlite: "SQLite", redis: "Redis" };

const facts = (rows) =>
  h(
    "dl.facts",
    rows.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

function roomLeft(days) {
  if (days === 0) return "none";
  if (days < 1) return "under a day";
  return days > 365 ? "over a year" : counted(Math.floor(days), "day");
}

function storage({ store, health, resident_bytes: resident }) {
  const use = (name) => `${bytes(health[`${name}_needed_bytes`])} of ${bytes(health[`${name}_limit_bytes`])}`;
  return [
    ["Event log", `${bytes(health.log_bytes)} in ${STORES[store]}`],
    ["Accepting events", health.writable ? "yes" : "no"],
    ["Disk needed", use("disk")],
    ["Memory that this process holds", resident === null ? "–" : bytes(resident)],
    ["Memory for the model's data, at its peak", use("memory")],
    ["Room left at today's growth", roomLeft(health.days_until_full)],
    ["Snapshots", `${count(health.snapshots_total)} saved, ${count(health.failed_snapshots_total)} failed`],
  ];
}

function charts({ series, period_seconds: step }) {
  const labels = series.requests.map((_, place, { length }) =>
    place === length - 1 ? "now" : `${period((length - place) * step)} ago`,
  );
  const draw = (title, options) => panel(title, chart({ title, labels, ...options }));
  return h(
    "div.columns",
    draw(`Requests per ${period(step)}`, {
      kind: "bars",
      format: count,
      axisFormat: compact,
      series: [
        { name: "answered", values: series.requests.map((all, place) => all - series.errors[place]) },
        { name: "errors", values: series.errors },
      ],
    }),
    draw("Response time", {
      kind: "lines",
      format: duration,
      series: [
        { name: "median", values: series.median_ms },
        { name: "99th percentile", values: series.p99_ms },
      ],
    }),
  );
}

function tracking({ days }) {
  if (!days.length) return h("p.soft", "Nothing has come since the service started.");
  const rate = (value) => (value === null ? "–" : percent(value));
  return table(
    ["Day", "Views", "Carts", "Purchases", "Unknown ids", "Empty or filled lists", "Next click was listed"],
    [...days]
      .reverse()
      .map(({ day, events, unknown_share, lists, empty_lists, filled_lists, hit_rate }) => [
        day,
        ...[events.view, events.cart, events.purchase].map((events) => count(events)),
        ...[unknown_share, lists ? (empty_lists + filled_lists) / lists : null, hit_rate].map(rate),
      ]),
  );
}

function robots({ robots, crawler_requests_total: crawled }, restore) {
  const rows = robots.map(({ id, reason, found, visitors }) => [
    reason,
    count(visitors),
    date(found),
    h("button.small", { onclick: () => restore(id), "data-key": id }, "Count as people"),
  ]);
  return h(
    "div.stack",
    rows.length
      ? table(["Set aside because", "Visitors", "Found", "If that is wrong"], rows)
      : h("p.soft", "No visitor is set aside."),
    h("p.soft", `Known crawlers made ${counted(crawled, "request")}, which count for nothing.`),
  );
}

function draw(now, restore) {
  const recently = `in the last ${period(now.window_seconds)}`,
    latency = now.latency_ms;
  return [
    h(
      "dl.tiles",
      tile("Requests", count(now.requests), recently),
      tile("Events recorded", count(now.clicks), recently),
      tile(
        "Errors",
        count(now.failed_requests),
        now.requests ? `${share(now.failed_requests / now.requests)} of requests` : recently,
      ),
      tile(
        "Median response",
        duration(latency.median),
        latency.median === null
          ? "no requests yet"
          : `99% within ${duration(latency.p99)}; slowest ${duration(latency.max)}`,
      ),
    ),
    charts(now),
    panel(
      "Errors",
      now.errors.length
        ? h(
            "ul.errors",
            now.errors.map(({ route, status, cause, count: times }) =>
              h(
                "li",
                h("b", `${count(times)} ×`),
                h(
                  "span",
                  sentence(cause),
                  h("small", `${route === "other" ? "The service" : route} answered ${status}`),
                ),
              ),
            ),
          )
        : h("p.soft", `No request failed ${recently}.`),
    ),
    panel(
      "How often the next click was in the list",
      now.hit_rates.length
        ? table(
            ["Placement", "Next clicks", "In the list", "Share"],
            now.hit_rates.map(({ placement, judged, hits }) => [
              placement ?? "Lists without a placement",
              count(judged),
              count(hits),
              percent(hits / judged),
            ]),
          )
        : h("p.soft", `No click followed a list ${recently}.`),
    ),
    panel("Tracking", tracking(now)),
    panel("Robots", robots(now, restore)),
    h(
      "div.columns",
      panel(
        "Model",
        facts([
          ["Model", now.model],
          ["Events", count(now.model_clicks)],
          ["Sessions", count(now.model_sessions)],
          ["Items with events", count(now.model_items)],
          ["Items in the catalogue", count(now.catalogue_items)],
          ["Active now", counted(now.open_sessions, "session")],
        ]),
      ),
      panel("Storage", facts(storage(now))),
    ),
  ];
}

export function health() {
  const body = h("div.stack"),
    outcome = message();
  const restore = (id) =>
    outcome.run(async () => {
      if (!confirm("Count these visitors as people? They are never set aside again.")) return null;
      await call("DELETE", at("robots", id));
      return "They count as people again.";
    });
  return {
    element: h(
      "div.stack",
      heading("Health", "How the service is doing. What you try in this console is not counted."),
      outcome,
      body,
    ),
    update: (overview) => redrawFor(body, overview, () => draw(overview, restore)),
  };
}
