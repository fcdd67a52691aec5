// Live updates. A poll answers with new versions of the page's regions, which are merged in without moving or
// removing any control: one that the server withdrew stays where it was, marked `.gone`, and a new one that would push
// others aside waits. The page is tidied into the server's version only when nobody is using it.
//
// Events on the document: `live:received` (detail: a region, not yet merged), `live:merged` and `live:tidied`.
"use strict";

(() => {
  const CONTROL = "a[href], button, input:not([type=hidden]), select, textarea, summary";
  const IDLE_MS = 10_000;
  const HIDDEN_POLL_MS = 30_000;
  // A shift of fewer pixels than this leaves the same control under a finger.
  const SLACK_PX = 4;

  const $ = (selector) => document.querySelector(selector);
  const announce = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));
  const hasControl = (node) => node instanceof Element && (node.matches(CONTROL) || node.querySelector(CONTROL));

  // The server's latest version of each region, by id, until the page is tidied.
  const latest = new Map();
  let busyAt = performance.now();
  let hasNews = false;
  let isHoldingBack = false;

  // Where the controls are

  function controlsOnScreen() {
    const tops = new Map();
    for (const control of $("main").querySelectorAll(CONTROL)) {
      const { top, bottom, height } = control.getBoundingClientRect();
      if (height && bottom > 0 && top < innerHeight && !control.closest(".notices")) tops.set(control, top);
    }
    return tops;
  }

  function shift(control, top) {
    const now = control.getBoundingClientRect();
    return now.height ? now.top - top : 0;
  }

  // Text can grow above a control. Scrolling by as much keeps the control that matters most where it was.
  function keepingPlace(change) {
    const tops = controlsOnScreen();
    const controls = [...tops.keys()].filter((each) => !each.closest(".bulk"));
    const anchor = [":hover", ":focus", ".actions *", ".row *"]
      .map((selector) => controls.find((each) => each.matches(selector)))
      .find(Boolean);
    change();
    const by = anchor ? shift(anchor, tops.get(anchor)) : 0;
    if (Math.abs(by) < 1) return;
    document.body.style.minHeight = `${scrollY + by + innerHeight}px`;
    scrollBy(0, by);
  }

  // Merging

  // What makes two nodes the same one. A control never turns into a control that does something else.
  function identity(node) {
    if (!(node instanceof Element)) return node.nodeName;
    if (node.getAttribute("id") || node.dataset.row) return node.getAttribute("id") || node.dataset.row;
    const link = node.matches("li") ? node.querySelector("a") : node;
    const purpose = ["href", "action", "name", "datetime"].map((name) => link?.getAttribute(name));
    return [node.nodeName, link === node && node.classList[0], ...purpose].join(" ");
  }

  function copyAttributes(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (["style", "open", "aria-disabled"].includes(name)) continue; // these are the browser's, not the server's
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    }
  }

  function retire(element) {
    element.classList.add("gone");
    for (const statement of element.querySelectorAll("[data-while-true]")) {
      statement.style.minHeight = `${statement.offsetHeight}px`;
      statement.replaceChildren();
    }
    // A field stays usable, so that the rest of a sentence still has somewhere to go.
    for (const each of [element, ...element.querySelectorAll("button")]) {
      if (!each.matches("button:not(:focus)")) continue;
      each.inert = true;
      each.setAttribute("aria-hidden", "true");
    }
  }

  // `arrivals` collects the new nodes that hold controls. Without it, the page is being tidied.
  function merge(old, fresh, arrivals) {
    if (!(old instanceof Element)) {
      if (old.data !== fresh.data) old.data = fresh.data;
      return;
    }
    if (old.matches("time")) return;
    if (old.matches("input, select, textarea")) return old.classList.remove("gone");
    if (!arrivals) old.style.minHeight = "";
    copyAttributes(old, fresh);

    const unmatched = Map.groupBy(old.childNodes, identity);
    let previous = null;
    for (const source of fresh.childNodes) {
      const match = unmatched.get(identity(source))?.shift();
      const node = match ?? document.importNode(source, true);
      if (match) merge(match, source, arrivals);
      if (!match && arrivals && hasControl(node)) {
        arrivals.push({ node, parent: old, previous });
        continue;
      }
      const isOutOfOrder = !arrivals && node.previousSibling !== previous && !node.contains(document.activeElement);
      if (!match || isOutOfOrder) previous ? previous.after(node) : old.prepend(node);
      previous = node;
    }
    for (const node of [...unmatched.values()].flat()) {
      if (arrivals && hasControl(node)) retire(node);
      else node.remove();
    }
  }

  // Each goes where the server put it, or else at the end, or else nowhere yet: whichever moves no other control.
  function admit(arrivals) {
    const inOrder = (these) => these.toReversed().forEach(({ node, parent, previous }) => (previous ? previous.after(node) : parent.prepend(node)));
    const atTheEnd = (these) => these.forEach(({ node, parent }) => parent.append(node));
    isHoldingBack = false;
    for (const siblings of Map.groupBy(arrivals, (each) => each.parent).values()) {
      const tops = controlsOnScreen();
      const fits = (insert) => {
        insert(siblings);
        return [...tops].every(([control, top]) => Math.abs(shift(control, top)) < SLACK_PX);
      };
      // A warning cannot wait. `keepingPlace` makes up for the room that it takes.
      if (fits(inOrder) || siblings[0].parent.closest("#outcome") || fits(atTheEnd)) continue;
      for (const { node } of siblings) node.remove();
      isHoldingBack = true;
    }
  }

  function apply({ tidy }) {
    const arrivals = tidy ? null : [];
    const change = () => {
      // No region shrinks, which would pull up whatever is below it.
      const solid = tidy ? [] : [...latest.keys()].flatMap((id) => [$(`#${id}`), ...$(`#${id}`).querySelectorAll(".row")]);
      const heights = solid.map((each) => each.getBoundingClientRect().height);
      solid.forEach((each, index) => (each.style.minHeight = `${heights[index]}px`));
      for (const [id, fresh] of latest) merge($(`#${id}`), fresh, arrivals);
      admit(arrivals ?? []);
      announce("htmx:oobAfterSwap"); // app.js puts the new times in the reader's zone
      announce("live:merged");
    };
    keepingPlace(change);
    $("#held-back").hidden = !isHoldingBack;
  }

  function tidy() {
    const tops = controlsOnScreen();
    apply({ tidy: true });
    latest.clear();
    if ([...tops].some(([control, top]) => !control.isConnected || Math.abs(shift(control, top)) >= SLACK_PX)) announce("live:tidied");
  }

  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    detail.shouldSwap = false;
    const fresh = detail.fragment.firstElementChild;
    if (!latest.size) busyAt = performance.now();
    announce("live:received", fresh);
    latest.set(fresh.id, fresh);
    hasNews = true;
  });
  document.addEventListener("htmx:afterSwap", () => {
    if (hasNews) apply({ tidy: false });
    hasNews = false;
  });

  // Tidying

  function isInUse() {
    if ($(".gone :checked, :popover-open") || [...document.querySelectorAll(".gone textarea")].some((each) => each.value)) return true;
    if ($(".gone:focus-within")) return true;
    if (document.hidden) return false;
    // A touch screen keeps `:hover` on whatever was tapped last.
    const pointed = matchMedia("(hover: hover)").matches && $(`main :is(${CONTROL}, label):hover`);
    return pointed || $("main :focus") || performance.now() - busyAt < IDLE_MS;
  }
  for (const name of ["pointerdown", "pointermove", "keydown", "wheel"]) {
    addEventListener(name, () => (busyAt = performance.now()), { capture: true, passive: true });
  }
  setInterval(() => latest.size && !isInUse() && tidy(), 1000);
  $("#held-back button").addEventListener("click", tidy);

  // Polling. Nobody is reading a hidden tab, so it polls only to keep the count in its title roughly right.

  let polledAt = performance.now();
  document.addEventListener("htmx:beforeRequest", (event) => {
    if (event.target.id !== "poll") return;
    if (document.hidden && performance.now() - polledAt < HIDDEN_POLL_MS) event.preventDefault();
    else polledAt = performance.now();
  });
  document.addEventListener("visibilitychange", () => document.hidden || $("#poll")?.dispatchEvent(new Event("live:shown")));

  // The connection

  function connection(status) {
    $("#signed-out").hidden = status !== 401;
    $("#offline").hidden = [200, 204, 401].includes(status);
  }
  const wasRedirected = (xhr) => xhr.responseURL && new URL(xhr.responseURL).pathname.startsWith("/accounts/");
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (wasRedirected(detail.xhr)) detail.shouldSwap = false;
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const status = wasRedirected(detail.xhr) ? 401 : detail.xhr.status;
    const gap = detail.elt.closest(".gap");
    if (!gap || status === 401) connection(status);
    if (!gap || status === 200) return;
    gap.classList.add("failed");
    gap.textContent = "This part could not be loaded. Try again";
  });
  document.addEventListener("live:connection", ({ detail }) => connection(detail));
})();
