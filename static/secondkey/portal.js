// The review pages: notices, countdowns, drafts and revealing. The pages also work without any script.
"use strict";

(() => {
  const $ = (selector) => document.querySelector(selector);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  // A page that Back brings out of the browser's memory may be long out of date.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

  // Notices

  let noticeTimer;
  document.addEventListener("refused", ({ detail: why }) => {
    if (!why) return;
    $("#refused span").textContent = why;
    $("#refused").hidden = false;
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => ($("#refused").hidden = true), 4000);
  });

  // A confirmation is about the moment when it was given, so it goes once the call has ended some other way.
  const statusAtLoad = $("#outcome")?.dataset.status;
  document.addEventListener("live:merged", () => {
    const status = $("#outcome")?.dataset.status;
    if (status === statusAtLoad || ["approved", "running", "succeeded"].includes(status)) return;
    for (const message of all(".messages .info")) {
      message.parentNode.style.minHeight = `${message.parentNode.offsetHeight}px`;
      message.remove();
    }
  });

  // Countdowns

  const units = [[172800, 86400, "d"], [7200, 3600, "h"], [120, 60, "min"], [0, 1, "s"]];
  function tick(root) {
    for (const left of all(".left", root)) {
      left.dataset.deadline ??= Date.now() + left.dataset.seconds * 1000;
      const seconds = Math.max(0, Math.round((left.dataset.deadline - Date.now()) / 1000));
      const [, size, unit] = units.find(([least]) => seconds >= least);
      const text = seconds ? `${Math.floor(seconds / size)} ${unit} left` : "Time is up";
      if (left.textContent !== text) left.textContent = text;
      left.classList.toggle("soon", seconds < 120);
    }
  }
  tick();
  setInterval(() => tick(), 1000);
  document.addEventListener("live:received", ({ detail: region }) => tick(region));
  document.addEventListener("live:merged", () => tick());

  // Drafts last in this tab until the server has answered them, so they outlive a reload or a sign-in.
  // `data-draft` says what a draft is about, where the page's address does not.

  const draftKey = (field) => `draft:${location.pathname}#${field.id}:${field.dataset.draft}`;
  const save = (field) => (field.value ? sessionStorage.setItem(draftKey(field), field.value) : sessionStorage.removeItem(draftKey(field)));
  if ($(".messages .info, [data-answered]")) sessionStorage.removeItem(sessionStorage.getItem("sent"));
  sessionStorage.removeItem("sent");
  for (const field of all("[data-draft]")) field.value = sessionStorage.getItem(draftKey(field)) ?? field.value;
  document.addEventListener("input", ({ target }) => target.matches("[data-draft]") && save(target));
  document.addEventListener("draft:subject", ({ target: field, detail: { subject, carriesOn } }) => {
    if (subject === field.dataset.draft) return;
    if (carriesOn) sessionStorage.removeItem(draftKey(field));
    field.dataset.draft = subject;
    if (carriesOn) save(field);
    else field.value = (subject && sessionStorage.getItem(draftKey(field))) || "";
  });

  // On a request's page, a reason that was begun with `d` was typed for a denial, so `a` drops it.
  let isDenying = false;
  document.addEventListener("shortcut", ({ detail: key }) => {
    const reason = $("#deciding #reason");
    if (key === "a" && isDenying && reason && $("#approve:not(.gone)")) {
      reason.value = "";
      save(reason);
    }
    if (key === "a" || key === "d") isDenying = key === "d";
  });

  // Forms

  document.addEventListener("submit", (event) => {
    const form = event.target;
    const draft = [...form.elements].find((field) => field.matches("[data-draft]"));
    if (draft) sessionStorage.setItem("sent", draftKey(draft));
    if (form.id === "reveal") {
      event.preventDefault();
      reveal(form, event.submitter);
    }
  });

  async function reveal(form, mask) {
    const body = new URLSearchParams(new FormData(form, mask));
    const answer = await fetch(form.action, { method: "POST", body, headers: { "HX-Request": "true" } }).catch(() => null);
    if (!answer || answer.status === 401) return document.dispatchEvent(new CustomEvent("live:connection", { detail: answer?.status }));
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const value = page.getElementById("revealed");
    const shown = value ?? Object.assign(document.createElement("span"), { className: "badge error wraps", role: "alert" });
    if (!value) shown.textContent = page.getElementById("problem")?.textContent ?? "It could not be revealed.";
    shown.removeAttribute("id");
    const hide = Object.assign(document.createElement("button"), { type: "button", className: "link hide", textContent: "Hide" });
    hide.addEventListener("click", () => {
      shown.remove();
      hide.replaceWith(mask);
      mask.focus();
    });
    mask.replaceWith(shown, hide);
    hide.focus();
  }
})();
