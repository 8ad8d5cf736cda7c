// Users' text reaches the page through textContent alone.
"use strict";

const byId = (id) => document.getElementById(id);
const count = (value) => value.toLocaleString("en");
const short = (value) => count(Number(value.toPrecision(2)));
const titles = new Map();
let visit, latestSearch = 0, latestList = 0;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// An integer id past 2^53 would be rounded, so its digits are kept as text.
const exactIds = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? context.source : value;

async function call(path, body) {
  const options = body && {
    method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body),
  };
  const reply = await fetch(new URL(path, location.origin + location.pathname), options);
  const result = JSON.parse(await reply.text(), exactIds);
  if (!reply.ok) throw new Error(result.error);
  return result;
}

function setStatus(text, ready = false) {
  byId("status").textContent = text;
  byId("status").className = ready ? "ready" : "";
}

const titleOf = (id) => titles.get(String(id)) ?? String(id);
const remember = (item) => titles.set(String(item.id), String(item.attributes.title ?? item.id));

function itemRow(id, detail, before, after) {
  const row = element("li"), button = element("button", "", "item"), text = element("div");
  text.append(element("strong", titleOf(id)), element("small", detail));
  button.append(...before, text, ...after);
  button.onclick = () => showNext(id);
  row.append(button);
  return row;
}

async function search() {
  const turn = ++latestSearch;
  const found = await call("v1/items?search=" + encodeURIComponent(byId("search").value));
  if (turn !== latestSearch) return;
  found.forEach(remember);
  const rows = found.map(({ id, attributes: { title, available, ...others }, sessions }) => {
    const facts = Object.entries(others).slice(0, 2).map(([name, value]) => `${name}: ${value}`);
    if (available === false) facts.unshift("unavailable");
    return itemRow(id, facts.join(" · "), [], [element("span", `${count(sessions)} visits`)]);
  });
  byId("found").replaceChildren(...(rows.length ? rows : [element("li", "No items found.", "empty")]));
}

async function showNext(click) {
  const turn = ++latestList, query = { n: 10, explain: true };
  if (click !== undefined) {
    visit.items.push(click);
    if (byId("record").checked) Object.assign(query, { session_id: visit.id, click });
  }
  const list = await call("v1/recommend", { ...query, items: visit.items });
  const unnamed = list.items.filter((id) => !titles.has(String(id)));
  await Promise.allSettled(unnamed.map((id) => call("v1/items/" + encodeURIComponent(id)).then(remember)));
  if (turn !== latestList) return;

  const trail = visit.items.map((id) => element("li", titleOf(id)));
  const hint = element("li", "Open any item, as a visitor would, and watch the list change.", "empty");
  byId("trail").replaceChildren(...(trail.length ? trail : [hint]));
  byId("next-heading").textContent = trail.length ? "Most likely next" : "Trending now";
  const rows = list.items.map((id, place) => {
    const bar = element("span", "", "bar"), fill = element("i");
    fill.style.width = `${(100 * list.scores[place]) / (list.scores[0] || 1)}%`;
    bar.append(fill);
    return itemRow(id, list.reasons[place], [element("span", place + 1, "place")], list.scores[0] ? [bar] : []);
  });
  const nothing = element("li", "Nothing yet. Lists appear once clicks arrive.", "empty");
  byId("next").replaceChildren(...(rows.length ? rows : [nothing]));
}

function newVisit() {
  visit = { id: `console-${Date.now()}-${Math.random().toString(36).slice(2)}`, items: [] };
  return showNext();
}

function chart(id, series, headline, label, top) {
  const svg = byId(id).querySelector("svg"), width = svg.clientWidth, left = 52, floor = 78;
  top ??= Number((Math.max(0, ...series.flat()) * 1.1).toPrecision(2)) || 1;
  const y = (value) => floor - (value / top) * (floor - 8);
  const parts = [0, top].flatMap((value) => [
    shape("line", { x1: left, x2: width, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label(value)),
  ]);
  parts.push(shape("text", { x: left, y: 94 }, "10 min ago"));
  parts.push(shape("text", { x: width, y: 94, "text-anchor": "end" }, "now"));
  for (const values of series) {
    const steps = values.map((value, at) => {
      if (value === null) return "";
      const x = left + ((width - left - 2) * at) / (values.length - 1);
      return `${at && values[at - 1] !== null ? "L" : "M"}${x} ${y(value)}h0`;
    });
    parts.push(shape("path", { d: steps.join("") }));
  }
  svg.replaceChildren(...parts);
  byId(id).querySelector("b").textContent = headline;
}

async function refresh() {
  const now = await call("v1/overview"), latest = (values) => values.findLast((value) => value !== null);
  setStatus(now.ready ? "Ready" : "Not following the click log", now.ready);
  byId("facts").textContent = [
    now.model, `${count(now.model_clicks)} clicks`, `${count(now.model_items)} items`,
    `${count(now.open_sessions)} open sessions`,
  ].join(" · ");
  const rates = now.requests_per_second.slice(0, -1); // the last period is not over
  const [median, p99] = [latest(now.median_ms), latest(now.p99_ms)];
  const percent = (value) => `${Math.round(100 * value)}%`;
  chart("traffic", [rates], `${short(rates.at(-1))} requests a second`, (value) => `${short(value)}/s`);
  chart("latency", [now.median_ms, now.p99_ms],
    median === undefined ? "No requests yet" : `${short(median)} ms · ${short(p99)} ms`, (value) => `${short(value)} ms`);
  chart("hits", [now.hit_rate], now.live_hit_rate === null ? "No next clicks yet" : percent(now.live_hit_rate), percent, 1);
  if (!visit) await Promise.all([search(), newVisit()]);
}

addEventListener("unhandledrejection", (event) => setStatus(event.reason.message));
byId("search").oninput = search;
byId("reset").onclick = newVisit;
refresh();
setInterval(refresh, 2000);
