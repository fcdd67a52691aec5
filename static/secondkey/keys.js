// Keyboard shortcuts. None decides by itself: `a` only moves to Approve, where Enter confirms.
// A page's own script can prepare for one, or cancel it, in the `shortcut` event.
"use strict";

(() => {
  // After a letter that is no shortcut, the keys are taken for text until they pause this long.
  const TYPING_MS = 1500;
  const all = (selector) => [...document.querySelectorAll(selector)];

  // On a slow link a page can open in the middle of a sentence, whose end must not act on it.
  let typingUntil = sessionStorage.getItem("typing") ? performance.now() + TYPING_MS : 0;
  let typingInFieldUntil = 0;
  sessionStorage.removeItem("typing");
  addEventListener("pagehide", () => {
    if (performance.now() < Math.max(typingUntil, typingInFieldUntil)) sessionStorage.setItem("typing", "yes");
  });

  let focusedByShortcut = null;

  function step(by) {
    const links = all(".row .tool").filter((link) => link.offsetParent);
    const row = document.activeElement.closest(".row") ?? document.querySelector("[data-current]")?.closest(".row");
    const at = links.findIndex((link) => row?.contains(link));
    links[Math.min(Math.max(at + by, 0), links.length - 1)]?.focus();
  }

  function run(key) {
    if (!document.dispatchEvent(new CustomEvent("shortcut", { detail: key, cancelable: true }))) return;
    const bound = all("[data-key]").find((each) => each.dataset.key === key && !each.closest(".gone"));
    if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
    else if (key === "/") location.assign(document.querySelector('.bar a[href^="/history/"]').href + "#search");
    else if (bound?.matches("a")) bound.click();
    else if (bound) (focusedByShortcut = bound).focus();
  }

  addEventListener("pointerdown", () => (typingUntil = typingInFieldUntil = 0));
  addEventListener("focusout", ({ target }) => target === focusedByShortcut && (focusedByShortcut = null));

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (target.id === "reason" && key === "Enter" && (event.ctrlKey || event.metaKey)) {
      typingInFieldUntil = 0;
      return document.getElementById("deny").click();
    }
    if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
      const endsText = key === "Escape" || key === "Tab" || (key === "Enter" && !target.matches("textarea"));
      typingUntil = 0;
      typingInFieldUntil = endsText ? 0 : performance.now() + TYPING_MS;
      if (key === "Escape" && !event.isComposing) target.blur();
      return;
    }
    if (event.ctrlKey || event.metaKey || event.altKey || (key.length > 1 && key !== "Enter")) return;

    const isTyping = performance.now() < typingUntil;
    const isShortcut = "jkx/".includes(key) || all("[data-key]").some((each) => each.dataset.key === key);
    const isConfirming = key === "Enter" || (key === " " && target !== focusedByShortcut);
    if (isConfirming && !isTyping) return;
    event.preventDefault();
    if (isShortcut && !isTyping) return run(key);
    typingUntil = performance.now() + TYPING_MS;
    if (key === "Enter") document.dispatchEvent(new CustomEvent("refused", { detail: "You were typing, but not in a field. Pause, then try again." }));
    // Otherwise the Enter at the end of the sentence would press it.
    if (target.matches("button")) target.blur();
  });
})();
