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
    MAX_VALUE = 1e15,
    TIMEOUT_MS = 5000;

  const EMPTY = /^\s*(undefined|null|NaN|\[object Object\])?\s*$/; // as a script writes a missing value

  let agreed, // what this page last said of consent, if anything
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
    if (Number.isSafeInteger(value) || (typeof value === "string" && !EMPTY.test(value))) return String(value);
    throw new Error(`${name} must be text or a whole number, not ${JSON.stringify(value)}`);
  }

  /** One wrong entry is a warning, and does not cost the others. */
  function usable(entries, check) {
    return entries.flatMap((entry, place) => {
      try {
        return [check(entry, place)];
      } catch (problem) {
        warn(problem);
        return [];
      }
    });
  }

  // Storage. Other tabs and later pages change it, so it is read at each use.

  const memory = new Map(); // only what the browser refused to store
  const storedNames = () =>
    (attempt(() => Object.keys(localStorage)) ?? [])
      .filter((key) => key.startsWith("nextclick."))
      .map((key) => key.slice(10));
  const read = (name) => attempt(() => JSON.parse(localStorage.getItem(`nextclick.${name}`))) ?? memory.get(name);

  function write(name, value) {
    const key = `nextclick.${name}`;
    memory.delete(name);
    try {
      localStorage.removeItem(key);
      if (value !== undefined) localStorage.setItem(key, JSON.stringify(value));
    } catch {
      if (value !== undefined) memory.set(name, value);
    }
  }

  const cookie = (name) => attempt(() => document.cookie.match(`(?:^|; )nextclick_${name}=([0-9a-f]{32})(?:;|$)`)[1]);

  function setCookie(name, value, life) {
    const domain = tag.dataset.cookieDomain ? `; domain=${tag.dataset.cookieDomain}` : "";
    const secure = location.protocol === "https:" ? "; secure" : "";
    attempt(
      () => (document.cookie = `nextclick_${name}=${value}; max-age=${life}; path=/; samesite=lax${domain}${secure}`),
    );
    if (value && !cookie(name)) memory.set(name, { value, expires: now() + life });
    else memory.delete(name);
  }

  // The visitor and the session

  const heldId = (name) => cookie(name) ?? (memory.get(name)?.expires > now() ? memory.get(name).value : undefined);

  /** The id in a cookie, or a new one. Each use extends its life. */
  function renewedId(name, life) {
    const value = heldId(name) ?? randomId();
    setCookie(name, value, life);
    return value;
  }

  const dropIds = () => ["visitor", "session"].filter(heldId).forEach((name) => setCookie(name, "", 0));

  /** Agreeing makes the visitor's id, and a withdrawal on any page deletes it. */
  const hasConsent = () => Boolean(agreed && heldId("visitor"));

  /** Back can load an old copy of a page, whose own calls say what held when it was first opened. */
  let isReadingQueue = true;
  const isOldCall = () =>
    performance.getEntriesByType("navigation")[0]?.type === "back_forward" &&
    (isReadingQueue || document.readyState !== "complete");

  let claim, // whom this page names: a customer with their signature, or null for a guest
    isClaimNew,
    claimedVisitor; // a sign-out on another subdomain shows only in the visitor's id

  function settleClaim() {
    if (!isClaimNew) return;
    const hadConsent = hasConsent();
    // Whoever uses this browser after a customer is somebody else.
    if (read("customer") && read("customer") !== claim?.customer) {
      dropIds();
      write("customer");
    }
    if (!hadConsent) return;
    isClaimNew = false;
    claimedVisitor = renewedId("visitor", VISITOR_LIFE);
    write("customer", claim?.customer);
  }

  const signedIn = () =>
    claim && claim.customer === read("customer") && claimedVisitor === heldId("visitor") ? claim : undefined;

  const who = () => ({
    visitor: renewedId("visitor", VISITOR_LIFE),
    session: renewedId("session", SESSION_LIFE),
    ...signedIn(),
  });

  // The cart. It is stored only if the shop gives it whole, as nothing else tells of a removal.

  let pageCart = [],
    isCartNew;
  const checkedCart = (items) => usable(items, (id) => checkedId(id, "an item of the cart")).slice(-MAX_LINES);
  const storedCart = () => (hasConsent() && !isCartNew ? read("cart") : undefined);
  const currentCart = () => storedCart() ?? pageCart;

  function changeCart(items) {
    pageCart = items.slice(-MAX_LINES);
    if (storedCart()) write("cart", pageCart);
  }

  function settleCart() {
    if (!isCartNew || !hasConsent()) return;
    isCartNew = false;
    write("cart", pageCart);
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
      for (let name; hasConsent() && ([name] = outbox()).length; failures = 0) await deliver(name);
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
    const isWithdrawn = agreed !== undefined && !hasConsent();
    if (!isWithdrawn) awaitingConsent.push(action);
  }

  function settle() {
    if (document.prerendering) return;
    settleClaim();
    settleCart();
    if (hasConsent()) awaitingConsent.splice(0).forEach((action) => action());
  }

  // Lists

  /** One entry of a request's `lists`. */
  function listQuery(placement, { item = currentItem, cart, page = {} } = {}) {
    const supplied = Object.entries(page).map(([name, value]) => [name, checkedId(value, `the page's ${name}`)]);
    if (supplied.length > 4) throw new Error("a page supplies at most 4 attributes");
    return {
      placement: checkedId(placement, "a placement's name"),
      item: item === undefined ? item : checkedId(item, "item"),
      cart: cart ? checkedCart(cart) : undefined,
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
  async function fetchLists(wanted, inCart) {
    // What was just carted or bought must not be listed, so the service hears of it first.
    if (outbox().some((name) => read(name)?.events?.some(({ event }) => event !== "view"))) await flush();
    const consent = hasConsent();
    const lists = wanted.map(({ query, requestId }) => ({ ...query, request_id: consent ? requestId : undefined }));
    const body = { lists, in_cart: inCart.length ? inCart : undefined, ...(consent && who()) };
    const again = () =>
      new Promise((resume) => setTimeout(resume, 1000)).then(() =>
        !body.visitor || body.visitor === heldId("visitor") ? post("recommend", body) : null,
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
    if (!hasConsent() || !list.listId || list.seen || !element.offsetHeight) return;
    list.seen = true;
    send([], [list.listId]);
  }

  function reportClick({ target, button }) {
    const card = target.closest?.("[data-nextclick-item]");
    let element = card;
    while (element && !listIds.has(element)) element = element.parentElement;
    const listId = listIds.get(element)?.listId,
      item = card?.dataset.nextclickItem;
    if (!hasConsent() || !listId || !item || button > 1) return;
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
    const href = webAddress(item.link) ?? webAddress(pattern),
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
  // A phone gets one row that scrolls, so the space to keep does not depend on the number of cards.
  const STYLE = `
    :where([data-nextclick]:not([data-nextclick-state])) { min-height: 19rem }
    :where([data-nextclick-state=filled]) { display: flow-root; min-width: 0 }
    :where(.nextclick-list) { display: grid; grid-template-columns: repeat(auto-fill, minmax(9rem, 1fr)); gap: 1rem; margin: 0; padding: 0; list-style: none }
    :where(.nextclick-link) { display: grid; align-content: start; gap: .25rem; color: inherit; text-decoration: none; overflow-wrap: anywhere }
    :where(a.nextclick-link:hover .nextclick-title) { text-decoration: underline }
    :where(.nextclick-image) { width: 100%; aspect-ratio: 1; object-fit: contain }
    :where(.nextclick-price) { font-weight: 600 }
    :where(.nextclick-regular-price) { font-weight: 400; opacity: .7 }
    @media (max-width: 48rem) {
      :where(.nextclick-list) { grid-template-columns: none; grid-auto-flow: column; grid-auto-columns: 9.5rem; overflow-x: auto; contain: inline-size }
      :where(.nextclick-title) { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden }
    }`;

  // The page's elements

  const placements = new WeakMap(); // each element's own content, what it last asked, and what it shows
  const bareLists = []; // that the page has asked for since the last request
  let askedCart = []; // what the last request left out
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
    const customer = signedIn()?.customer,
      asked = JSON.stringify([query ?? problem, hasConsent(), customer]);
    if (state.asked === asked) return false;
    // Cards for another product, or for someone who has left, do not wait for the service's answer.
    const subject = JSON.stringify({ ...query, cart: undefined });
    if (state.subject !== subject || (state.customer && state.customer !== customer)) {
      restore(element);
      watch(element);
      delete element.dataset.nextclickState;
    }
    // The id lasts while the query does, so a list that is fetched again with others counts once.
    const requestId = randomId();
    Object.assign(state, { asked, subject, customer, query, requestId, isAnswered: false, round: undefined });
    if (query) return true;
    warn(problem);
    show(element, null);
    return false;
  }

  /** Takes the cards away. What they replaced returns, unless the page has since written over them. */
  function restore(element) {
    const state = placements.get(element),
      { drawn = [], own } = state;
    if (drawn.at(-1)?.parentNode === element) drawn.at(-1).before(...own);
    for (const part of drawn) part.remove();
    Object.assign(state, { drawn: undefined, own: undefined, list: undefined, shown: undefined });
  }

  function draw(element, items) {
    const state = placements.get(element),
      { heading } = element.dataset,
      shown = JSON.stringify([heading, items]);
    if (state.shown === shown && state.drawn.at(-1).parentNode === element) return;
    restore(element);
    if (!items.length) return;
    const cards = node("ul", "list", { role: "list", ariaLabel: heading ?? "Recommended products" }, ...items.map(card));
    const drawn = heading ? [node("h2", "heading", { textContent: heading }), cards] : [cards];
    Object.assign(state, { shown, drawn, own: [...element.childNodes] });
    element.replaceChildren(...drawn);
  }

  function show(element, list) {
    const items = list?.items.filter(({ id }) => !askedCart.includes(id)) ?? [];
    draw(element, items);
    Object.assign(placements.get(element), { list, isAnswered: Boolean(list) });
    element.dataset.nextclickState = !list ? "failed" : items.length ? "filled" : "own";
    if (list) list.watch(element);
    else watch(element);
  }

  function wantedBy(element) {
    const state = placements.get(element),
      round = (state.round = Symbol());
    const receive = (list) => state.round === round && (list || !state.isAnswered) && show(element, list);
    return { ...state, receive };
  }

  /** Whether the cart has changed. If so, its items leave the lists at once. */
  function updateCart(elements) {
    const given = elements.flatMap((element) => placements.get(element).query?.cart ?? []);
    const cart = [...new Set([...given, ...currentCart()])].slice(-MAX_LINES);
    if (JSON.stringify(cart) === JSON.stringify(askedCart)) return false;
    askedCart = cart;
    for (const element of elements) {
      const { list, isAnswered } = placements.get(element);
      if (list && isAnswered) show(element, list);
    }
    return true;
  }

  function fetchChanged() {
    const elements = [...document.querySelectorAll("[data-nextclick]")];
    const changed = elements.filter(update),
      hasCartChanged = updateCart(elements);
    if (!changed.length && !hasCartChanged && !bareLists.length) return;
    const wanted = elements.filter((element) => placements.get(element).query).map(wantedBy);
    // Lists that are already on the page go first, so that they keep their items.
    wanted.sort((one, other) => other.isAnswered - one.isAnswered).push(...bareLists.splice(0));
    while (wanted.length) fetchLists(wanted.splice(0, MAX_LISTS), askedCart).catch(warn);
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
    // The service leaves out a line with a negative amount, and counts it as a return.
    const isAmount = Math.abs(amount) <= MAX_VALUE;
    if (amount !== undefined && !isAmount) warn(`the value ${JSON.stringify(value)} is not an amount, and is left out`);
    return { id, item: checkedId(item, "item"), event, value: isAmount ? amount : undefined };
  }

  const commands = {
    consent(given) {
      if (typeof given !== "boolean") throw new Error(`consent must be true or false, not ${JSON.stringify(given)}`);
      agreed = given;
      if (given) {
        if (!isOldCall()) renewedId("visitor", VISITOR_LIFE);
        queueMicrotask(flush);
      } else {
        isClaimNew ||= Boolean(signedIn());
        dropIds();
        [...storedNames(), ...memory.keys()].forEach((name) => write(name));
      }
      if (!hasConsent()) awaitingConsent = [];
    },
    customer(id, signature) {
      claim = null;
      isClaimNew = !isOldCall();
      claimedVisitor = heldId("visitor");
      if (EMPTY.test(id)) return;
      if (!signature) throw new Error("a customer's id needs a signature from your server");
      claim = { customer: checkedId(id, "the customer's id"), signature };
    },
    view(item) {
      if (!hasConsent() && currentItem !== undefined) awaitingConsent = []; // an earlier page's
      currentItem = undefined;
      if (item === null) return;
      currentItem = checkedId(item, "item");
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
      changeCart([...currentCart(), event.item]);
      record(() => send([event]));
    },
    "in-cart"(items) {
      if (!Array.isArray(items)) throw new Error("in-cart takes an array of the cart's items");
      pageCart = checkedCart(items);
      isCartNew = !isOldCall();
    },
    purchase(orderId, lines) {
      const order = checkedId(orderId, "the order's id");
      const events = usable(lines, (given, place) => ({
        ...line(given, "purchase", `order:${order}:${place}`),
        order_id: order,
      }));
      if (!events.length) throw new Error(`the order ${order} has no line with an item`);
      record(() => {
        const orders = read("orders") ?? [];
        if (orders.includes(order)) return; // the page was opened again, perhaps days later
        changeCart(currentCart().filter((id) => !events.some(({ item }) => item === id)));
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
    } catch (problem) {
      warn(problem);
    }
    queueMicrotask(settle);
    fillAll();
  }

  attempt(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  });
  for (const type of ["click", "auxclick"]) document.addEventListener(type, reportClick, true);
  for (const type of ["DOMContentLoaded", "prerenderingchange"])
    document.addEventListener(type, () => (settle(), fillAll()));
  // Consent, the customer or the cart may have changed on another page.
  for (const type of ["storage", "focus"]) addEventListener(type, fillAll);
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    isClaimNew = isCartNew = false;
    fillAll();
  });
  addEventListener(
    "pagehide",
    () =>
      hasConsent() &&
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
  isReadingQueue = false;
  fillAll();
})();
