// Keyboard shortcuts. None decides by itself: `a` only moves to Approve, where Enter confirms.
// A page's own script can prepare for one, or cancel it, in the `shortcut` event.
"use strict";

(() => {
  // After a letter that is no shortcut, the keys are taken for text until they pause this long.
  const TYPING_MS = 1500;
  const all = (selector) => [...document.querySelectorAll(selector)];

  let typingUntil = 0;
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

  addEventListener("pointerdown", () => (typingUntil = 0));
  addEventListener("focusout", ({ target }) => target === focusedByShortcut && (focusedByShortcut = null));

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (target.id === "reason" && key === "Enter" && (event.ctrlKey || event.metaKey)) {
      return document.getElementById("deny").click();
    }
    if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
      typingUntil = 0;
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
    // Otherwise the Enter at the end of the sentence would press it.
    if (target.matches("button")) target.blur();
  });
})();
