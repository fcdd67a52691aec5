// A button that changes something acts only on a deliberate press: one that began after the page had been still for a
// moment. This script is not deferred, so that it guards the buttons from when they are first drawn.
"use strict";

(() => {
  const STILL_MS = 500;
  const $ = (selector) => document.querySelector(selector);

  const acts = (button) => button?.type === "submit" && button.form?.method === "post" && button.matches("main button:not(.mask, [hidden])");
  const buttons = () => [...document.querySelectorAll("main button")].filter(acts);

  let readyAt = Infinity;
  let timer;
  let press = null;
  let usesKeyboard = false;
  let ignoreTapsUntil = 0;

  // Why a press that began at this time does not count, if it does not.
  function objection(button, pressedAt) {
    if (button.closest(".gone")) return "This request has changed, and that is no longer possible.";
    if (button.matches("[data-approves]") && $(".unseen") && !$("#unread:checked")) {
      return "Part of this call is not shown. Open it first, or tick the box to approve it unread.";
    }
    return pressedAt < readyAt ? "The page had just changed. Check it, then try again." : "";
  }

  function mark() {
    for (const button of buttons()) {
      if (objection(button, performance.now())) button.setAttribute("aria-disabled", "true");
      else button.removeAttribute("aria-disabled");
    }
  }

  function pause() {
    if (document.readyState === "loading") return;
    readyAt = performance.now() + STILL_MS;
    mark();
    clearTimeout(timer);
    timer = setTimeout(mark, STILL_MS + 10);
  }

  function refuse(event, why) {
    event.preventDefault();
    event.stopImmediatePropagation();
    document.dispatchEvent(new CustomEvent("refused", { detail: why }));
  }

  // The first folded part can be many screens down.
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "to-unseen") return;
    $(".unseen").scrollIntoView({ block: "center" });
    $(".unseen").focus({ preventScroll: true });
  });

  // What counts as a change

  // A change of size that a key caused cannot put a button under a finger, so `a` and Enter need no pause between them.
  const sizes = new ResizeObserver(() => usesKeyboard || pause());
  const watch = () => buttons().forEach((button) => sizes.observe(button));
  const parsing = new MutationObserver(mark);
  parsing.observe(document.documentElement, { childList: true, subtree: true });
  document.addEventListener("readystatechange", () => {
    parsing.disconnect();
    sizes.observe($("main"));
    watch();
    pause();
  }, { once: true });

  addEventListener("pageshow", ({ persisted }) => persisted && pause());
  for (const name of ["visibilitychange", "live:merged", "toggle"]) document.addEventListener(name, pause, true);
  document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "poll" || pause());
  document.addEventListener("live:tidied", () => (ignoreTapsUntil = performance.now() + STILL_MS));
  document.addEventListener("change", mark);

  // What counts as a press

  addEventListener("pointerdown", ({ target }) => {
    usesKeyboard = false;
    press = { button: target.closest("button"), at: performance.now() };
  }, true);

  addEventListener("keydown", (event) => {
    const { key, target, repeat } = event;
    usesKeyboard = true;
    if (!repeat) press = { button: target.closest("button"), at: performance.now() };
    // A key that is held down was pressed for something else.
    if (repeat && key === "Enter" && (acts(target) || event.ctrlKey || event.metaKey)) refuse(event, "");
  }, true);

  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    const pressedAt = press?.button === button ? press.at : performance.now();
    press = null;
    if (button?.formMethod === "dialog") return refuse(event, ""); // see no_default.html
    if (event.detail && pressedAt < ignoreTapsUntil) return refuse(event, "The page had just changed. Try again.");
    const why = acts(button) && objection(button, pressedAt);
    if (why) refuse(event, why);
  }, true);
})();
