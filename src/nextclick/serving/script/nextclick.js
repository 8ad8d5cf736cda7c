// The script for a shop's pages. docs/script.md describes its commands and attributes.
// It never throws into the page, and the catalogue's text reaches the page as text alone.
(() => {
  "use strict";
  if (window.nextclick?.loaded) return;

  const tag = document.currentScript;
  const service = new URL(tag.dataset.service?.replace(/\/?$/, "/") ?? ".", tag.src || location.href);
  const MINUTE = 60,
    DAY = 86400; // seconds
  const FRESH = 2,
    VISITOR_LIFE = 390 * DAY,
    SESSION_LIFE = 30 * MINUTE,
    OUTBOX_LIFE = 7 * DAY;
  const MAX_OUTBOX = 200,
    MAX_LINES = 200,
    MAX_ORDERS = 50,
    MAX_LISTS = 20,
    TIMEOUT_MS = 5000;

  let consent = false,
    customer,
    currentItem;
  let awaitingConsent = []; // what this page would have recorded

  const now = () => Date.now() / 1000;
  const warn = (problem) => console.warn("nextclick:", problem.message ?? problem);
  const randomId = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => (byte + 256).toString(16).slice(1)).join("");

  /** Browsers can refuse storage, and then the page carries on from memory. */
  function attempt(action) {
    try {
      return action();
    } catch {
      return undefined;
    }
  }

  function checkedId(value, name) {
    if (Number.isSafeInteger(value) || (typeof value === "string" && value)) return String(value);
    throw new Error(`${name} must be text or a whole number, not ${JSON.stringify(value)}`);
  }

  // The visitor and the session

  const memory = new Map();
  const storedNames = () =>
    (attempt(() => Object.keys(localStorage)) ?? [])
      .filter((key) => key.startsWith("nextclick."))
      .map((key) => key.slice(10));
  const read = (name) => attempt(() => JSON.parse(localStorage.getItem(`nextclick.${name}`))) ?? memory.get(name);

  function write(name, value) {
    const key = `nextclick.${name}`;
    if (value === undefined) memory.delete(name);
    else memory.set(name, value);
    attempt(() =>
      value === undefined ? localStorage.removeItem(key) : localStorage.setItem(key, JSON.stringify(value)),
    );
  }

  function setCookie(name, value, life) {
    const domain = tag.dataset.cookieDomain ? `; domain=${tag.dataset.cookieDomain}` : "";
    const secure = location.protocol === "https:" ? "; secure" : "";
    attempt(
      () => (document.cookie = `nextclick_${name}=${value}; max-age=${life}; path=/; samesite=lax${domain}${secure}`),
    );
    memory.set(name, { value, expires: now() + life });
  }

  /** The id in a cookie, or a new one. Each use extends its life. */
  function renewedId(name, life) {
    const cookie = attempt(() => document.cookie.match(`(?:^|; )nextclick_${name}=([0-9a-f]{32})(?:;|$)`)[1]);
    const held = memory.get(name),
      refused = held?.refused && held.expires > now();
    const value = cookie ?? (refused ? held.value : randomId());
    setCookie(name, value, life);
    memory.get(name).refused = !attempt(() => document.cookie.includes(value));
    return value;
  }

  const dropIds = () => ["visitor", "session"].forEach((name) => setCookie(name, "", 0));

  function who() {
    // Whoever uses this browser after a customer is somebody else.
    if (customer !== undefined && read("customer") !== customer?.customer) {
      if (read("customer")) dropIds();
      write("customer", customer?.customer);
    }
    return { visitor: renewedId("visitor", VISITOR_LIFE), session: renewedId("session", SESSION_LIFE), ...customer };
  }

  // Talking to the service

  /** Gives the reply, or null if it was refused for good. Throws if it is worth another try. */
  async function post(route, body) {
    const reply = await fetch(new URL(`v1/public/${route}`, service), {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      referrerPolicy: "origin",
      keepalive: route === "events",
      signal: AbortSignal.timeout?.(TIMEOUT_MS),
    });
    if (reply.status === 429 || reply.status >= 500) throw new Error(`the service answered ${reply.status}`);
    const result = await reply.json();
    if (reply.ok) return result;
    warn(result.error);
    if (reply.status !== 403 || !body.signature) return null;
    return post(route, { ...body, customer: undefined, signature: undefined });
  }

  // Each message waits in storage until the service has it, so a later page can send it.
  const outbox = () =>
    [...new Set([...storedNames(), ...memory.keys()])].filter((name) => name.startsWith("outbox.")).sort();
  let sending = null,
    retry,
    failures = 0,
    sequence = 1000;

  async function deliver(name) {
    const { time, events, ...rest } = read(name) ?? {},
      waited = now() - time;
    // Fresh messages are dated by their arrival, as uneven delays on the way could swap their order.
    const age = waited < FRESH ? 0 : waited;
    if (age < OUTBOX_LIFE) await post("events", { ...rest, events: events.map((event) => ({ ...event, age })) });
    write(name);
  }

  async function deliverAll() {
    clearTimeout(retry);
    try {
      for (let name; consent && ([name] = outbox()).length; failures = 0) await deliver(name);
    } catch {
      retry = setTimeout(flush, Math.min(60, 2 ** failures++) * (500 + 1000 * Math.random()));
    }
  }

  const flush = () => (sending ??= deliverAll().finally(() => (sending = null)));

  function send(events, seen = []) {
    outbox()
      .slice(0, 1 - MAX_OUTBOX)
      .forEach((name) => write(name));
    write(`outbox.${Date.now()}.${sequence++}.${randomId().slice(0, 6)}`, { ...who(), time: now(), events, seen });
    if (sending) sending.then(() => failures || flush());
    else flush();
  }

  /** Runs after the page's other calls of this moment, so that their order does not matter. */
  function record(action) {
    awaitingConsent.push(action);
    queueMicrotask(recordAwaiting);
  }

  function recordAwaiting() {
    if (consent && !document.prerendering) awaitingConsent.splice(0).forEach((action) => action());
  }

  // Lists

  /** One entry of a request's `lists`. */
  function listQuery(placement, { item = currentItem, cart, page = {} } = {}) {
    const supplied = Object.entries(page).map(([name, value]) => [name, checkedId(value, `the page's ${name}`)]);
    if (supplied.length > 4) throw new Error("a page supplies at most 4 attributes");
    return {
      placement: checkedId(placement, "a placement's name"),
      item: item === undefined ? item : checkedId(item, "item"),
      cart: cart?.slice(-MAX_LINES).map((id) => checkedId(id, "an item of the cart")),
      page: supplied.length ? Object.fromEntries(supplied) : undefined,
    };
  }

  function listFrom(answer) {
    if (answer?.error) warn(answer.error);
    if (!answer || answer.error) return null;
    return {
      items: answer.items.map((id, place) => ({ ...answer.fields[place], id })),
      arm: answer.arm,
      noList: Boolean(answer.no_list),
      watch: (element) => watch(element, answer.list_id),
    };
  }

  /** Asks once for all, so that they share no item. Each one's `receive` gets its list, or null. */
  async function fetchLists(wanted) {
    // What was just carted or bought must not be listed, so the service hears of it first.
    if (outbox().some((name) => read(name)?.events?.some(({ event }) => event !== "view"))) await flush();
    const lists = wanted.map(({ query, requestId }) => ({ ...query, request_id: consent ? requestId : undefined }));
    const body = { lists, ...(consent && who()) };
    const again = () =>
      new Promise((resume) => setTimeout(resume, 1000)).then(() =>
        consent || !body.visitor ? post("recommend", body) : null,
      );
    const reply = await post("recommend", body)
      .catch(again)
      .catch((problem) => warn(`no lists: ${problem.message}`));
    wanted.forEach(({ receive }, place) => queueMicrotask(() => receive(listFrom(reply?.lists[place]))));
  }

  const listIds = new WeakMap();
  const onScreen = new IntersectionObserver(
    (entries) => {
      for (const { target, intersectionRatio, intersectionRect } of entries) {
        // A list that is taller than the screen can never be half on it.
        if (intersectionRatio >= 0.5 || intersectionRect.height >= innerHeight / 2) reportSeen(target);
      }
    },
    { threshold: [0.05, 0.1, 0.2, 0.3, 0.4, 0.5] },
  );

  function watch(element, listId) {
    if (listId && listIds.get(element)?.listId === listId) return;
    listIds.set(element, { listId, seen: false });
    onScreen.unobserve(element);
    if (listId) onScreen.observe(element);
  }

  function reportSeen(element) {
    const list = listIds.get(element);
    if (!consent || !list.listId || list.seen || !element.offsetHeight) return;
    list.seen = true;
    send([], [list.listId]);
  }

  function reportClick({ target, button }) {
    const card = target.closest?.("[data-nextclick-item]");
    let element = card;
    while (element && !listIds.has(element)) element = element.parentElement;
    const listId = listIds.get(element)?.listId,
      item = card?.dataset.nextclickItem;
    if (!consent || !listId || !item || button > 1) return;
    reportSeen(element);
    send([{ id: `${listId}:${item}`, item, event: "view", list_id: listId }]);
    write("clicked", [...recentClicks(), { item, time: now() }]);
  }

  const recentClicks = () => (read("clicked") ?? []).filter(({ time }) => now() - time < MINUTE);

  // Cards

  function node(name, part, properties, ...children) {
    const made = Object.assign(document.createElement(name), { className: `nextclick-${part}` }, properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  /** Any other kind of address, such as javascript:, could run script. */
  function webAddress(text) {
    const url = text ? attempt(() => new URL(text, document.baseURI)) : undefined;
    return /^https?:$/.test(url?.protocol) ? url.href : undefined;
  }

  function priceText(price) {
    const { currency } = tag.dataset,
      style = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
    return attempt(() => price.toLocaleString(document.documentElement.lang || undefined, style)) ?? String(price);
  }

  function priceTag({ price, regular_price }) {
    if (price === undefined || price === null) return undefined;
    const struck = regular_price > price && node("s", "regular-price", { textContent: priceText(regular_price) });
    return node("span", "price", {}, priceText(price), struck && " ", struck);
  }

  function card(item) {
    const pattern = tag.dataset.link?.replace(/\{(.+?)\}/g, (_, name) => encodeURIComponent(item[name] ?? ""));
    const href = webAddress(pattern ?? item.link),
      src = webAddress([item.image].flat()[0]);
    const link = node(
      href ? "a" : "div",
      "link",
      href && { href },
      src &&
        node("img", "image", {
          loading: "lazy",
          alt: "",
          src,
          onerror: ({ target }) => (target.style.visibility = "hidden"),
        }),
      node("span", "title", { textContent: item.title ?? item.id }),
      priceTag(item),
    );
    if (href) link.dataset.nextclickItem = item.id;
    return node("li", "card", {}, link);
  }

  // :where() has no specificity, so any rule of the shop's wins.
  const STYLE = `
    :where(.nextclick-list) { display: grid; grid-template-columns: repeat(auto-fill, minmax(9rem, 1fr)); gap: 1rem; margin: 0; padding: 0; list-style: none }
    :where(.nextclick-link) { display: grid; align-content: start; gap: .25rem; color: inherit; text-decoration: none; overflow-wrap: anywhere }
    :where(a.nextclick-link:hover .nextclick-title) { text-decoration: underline }
    :where(.nextclick-image) { width: 100%; aspect-ratio: 1; object-fit: contain }
    :where(.nextclick-price) { font-weight: 600 }
    :where(.nextclick-regular-price) { font-weight: 400; opacity: .7 }`;

  // The page's elements

  const placements = new WeakMap(); // each element's own content, what it last asked, and what it shows
  const bareLists = []; // that the page has asked for since the last request
  const changes = new MutationObserver(fillAll);

  function queryOf(element) {
    const { nextclick: placement, item, cart } = element.dataset;
    const supplied = [...element.attributes].filter(({ name, value }) => name.startsWith("data-page-") && value);
    return listQuery(placement, {
      item: item === undefined ? currentItem : item || undefined,
      cart: cart ? JSON.parse(cart) : undefined,
      page: Object.fromEntries(supplied.map(({ name, value }) => [name.slice("data-page-".length), value])),
    });
  }

  /** Whether the element now wants another list than it last asked for. */
  function update(element) {
    if (!placements.has(element)) {
      placements.set(element, {});
      changes.observe(element, { attributes: true });
    }
    const state = placements.get(element);
    let query, problem;
    try {
      query = queryOf(element);
    } catch (error) {
      problem = error.message;
    }
    const asked = JSON.stringify([query ?? problem, consent, customer?.customer]);
    if (state.asked === asked) return false;
    // The id lasts while the query does, so a list that is fetched again with others counts once.
    Object.assign(state, { asked, query, requestId: randomId(), isAnswered: false, round: undefined });
    if (query) return true;
    warn(problem);
    show(element, null);
    return false;
  }

  function show(element, list) {
    const state = placements.get(element),
      { heading } = element.dataset,
      shown = JSON.stringify([heading, list?.items]);
    if (list?.items.length) {
      state.own ??= [...element.childNodes];
      if (state.shown !== shown) {
        const label = { role: "list", ariaLabel: heading ?? "Recommended products" };
        const cards = node("ul", "list", label, ...list.items.map(card));
        element.replaceChildren(...(heading ? [node("h2", "heading", { textContent: heading })] : []), cards);
      }
    } else if (state.own) {
      element.replaceChildren(...state.own);
      state.own = undefined;
    }
    Object.assign(state, { shown, isAnswered: Boolean(list) });
    element.dataset.nextclickState = !list ? "failed" : list.items.length ? "filled" : "own";
    if (list) list.watch(element);
    else watch(element);
  }

  function wantedBy(element) {
    const state = placements.get(element),
      round = (state.round = Symbol());
    const receive = (list) => state.round === round && (list || !state.isAnswered) && show(element, list);
    return { ...state, receive };
  }

  function fetchChanged() {
    const elements = [...document.querySelectorAll("[data-nextclick]")];
    if (!elements.filter(update).length && !bareLists.length) return;
    const wanted = elements.filter((element) => placements.get(element).query).map(wantedBy);
    // Lists that are already on the page go first, so that they keep their items.
    wanted.sort((one, other) => other.isAnswered - one.isAnswered).push(...bareLists.splice(0));
    while (wanted.length) fetchLists(wanted.splice(0, MAX_LISTS)).catch(warn);
  }

  let scheduled;
  function fillAll() {
    scheduled ??= setTimeout(() => {
      scheduled = undefined;
      if (document.readyState !== "loading" && !document.prerendering) fetchChanged();
    });
  }

  // The page's commands

  function line({ item, value }, event, id) {
    const amount = value === undefined || value === null ? undefined : Number(value);
    const usable = amount >= 0 && amount < Infinity;
    if (amount !== undefined && !usable) warn(`the value ${JSON.stringify(value)} is not an amount, and is left out`);
    return { id, item: checkedId(item, "item"), event, value: usable ? amount : undefined };
  }

  const commands = {
    consent(given) {
      consent = given === true;
      if (!consent) {
        [...storedNames(), ...memory.keys()].forEach((name) => write(name));
        if (attempt(() => document.cookie.includes("nextclick_"))) dropIds();
      }
      queueMicrotask(() => (recordAwaiting(), flush()));
    },
    customer(id, signature) {
      customer =
        id === null || id === undefined || id === ""
          ? null
          : { customer: checkedId(id, "the customer's id"), signature };
      if (customer && !signature) {
        customer = null;
        throw new Error("a customer's id needs a signature from your server");
      }
    },
    view(item) {
      if (!consent && currentItem !== undefined) awaitingConsent = []; // an earlier page's
      currentItem = item === null ? undefined : checkedId(item, "item");
      if (item === null) return;
      const event = line({ item }, "view", randomId());
      record(() => {
        // A click on a card has already counted as this view.
        const clicks = recentClicks(),
          others = clicks.filter((click) => click.item !== event.item);
        if (others.length === clicks.length) send([event]);
        write("clicked", others.length ? others : undefined);
      });
    },
    cart(item, value) {
      const event = line({ item, value }, "cart", randomId());
      record(() => send([event]));
    },
    purchase(orderId, lines) {
      const order = checkedId(orderId, "the order's id");
      const events = lines.map((given, place) => ({
        ...line(given, "purchase", `order:${order}:${place}`),
        order_id: order,
      }));
      record(() => {
        const orders = read("orders") ?? [];
        if (orders.includes(order)) return; // the page was opened again, perhaps days later
        write("orders", [...orders, order].slice(-MAX_ORDERS));
        for (let first = 0; first < events.length; first += MAX_LINES) send(events.slice(first, first + MAX_LINES));
      });
    },
    list(placement, options, callback = options) {
      // The page's other calls of this moment may yet set the current item.
      queueMicrotask(() => {
        try {
          const query = listQuery(placement, callback === options ? {} : options);
          bareLists.push({ query, requestId: randomId(), receive: callback });
        } catch (problem) {
          warn(problem);
          callback(null);
        }
      });
    },
  };

  function nextclick(command, ...values) {
    try {
      if (!Object.keys(commands).includes(command)) throw new Error(`there is no command "${command}"`);
      commands[command](...values);
      fillAll();
    } catch (problem) {
      warn(problem);
    }
  }

  attempt(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  });
  for (const type of ["click", "auxclick"]) document.addEventListener(type, reportClick, true);
  for (const type of ["DOMContentLoaded", "prerenderingchange"])
    document.addEventListener(type, () => (recordAwaiting(), fillAll()));
  addEventListener(
    "pagehide",
    () =>
      consent &&
      outbox()
        .slice(0, 10)
        .forEach((name) => deliver(name).catch(() => {})),
  );
  addEventListener("online", () => {
    for (const element of document.querySelectorAll("[data-nextclick-state=failed]"))
      placements.get(element).asked = undefined;
    flush();
    fillAll();
  });
  changes.observe(document, { childList: true, subtree: true, attributeFilter: ["data-nextclick"] });

  const queued = window.nextclick?.queue ?? [];
  window.nextclick = Object.assign(nextclick, { loaded: true });
  for (const call of queued) nextclick(...call);
  fillAll();
})();
