// What every page shares: the bar's menus, CSRF tokens, and <time datetime> in the reader's zone.
"use strict";

(() => {
  const closeMenus = (except) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
  };
  document.addEventListener("click", (event) => closeMenus(event.target.closest(".menu")));
  document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus());

  // Signing in again in another tab replaces the CSRF cookie. A token is a mask, then the cookie shifted by that mask.
  // The mask stays, because the server recognises a double click by it.
  const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  function refreshToken({ target: form }) {
    const field = form.elements.csrfmiddlewaretoken;
    const cookie = document.cookie.match(/(?:^|; )secondkey_csrf=(\w{32})(?:;|$)/)?.[1];
    // An account form may itself be the sign-in, whose second click must match its first.
    if (!field || !cookie || location.pathname.startsWith("/accounts/")) return;
    const mask = field.value.slice(0, cookie.length);
    const shift = (letter, at) => LETTERS[(LETTERS.indexOf(letter) + LETTERS.indexOf(mask[at])) % LETTERS.length];
    field.value = mask + [...cookie].map(shift).join("");
  }
  document.addEventListener("submit", refreshToken, true);

  const format = (options) => new Intl.DateTimeFormat(undefined, options);
  const clock = { hour: "numeric", minute: "2-digit" };
  const formats = {
    today: format(clock),
    thisYear: format({ month: "short", day: "numeric", ...clock }),
    earlier: format({ year: "numeric", month: "short", day: "numeric", ...clock }),
    full: format({ dateStyle: "full", timeStyle: "long" }),
  };

  function localise() {
    const now = new Date();
    for (const time of document.querySelectorAll("time[datetime]:not([title])")) {
      const at = new Date(time.dateTime);
      if (Number.isNaN(at.getTime())) continue;
      const thisYear = at.getFullYear() === now.getFullYear() ? "thisYear" : "earlier";
      time.textContent = formats[at.toDateString() === now.toDateString() ? "today" : thisYear].format(at);
      time.title = formats.full.format(at);
    }
  }
  localise();
  document.addEventListener("htmx:afterSwap", localise);
  document.addEventListener("htmx:oobAfterSwap", localise);
})();
