// The inbox: what is selected, the reason that goes with it, and what an update means for a row.
"use strict";

(() => {
  const form = document.getElementById("inbox");
  const { reason } = form.elements;
  const $ = (selector) => document.querySelector(selector);
  const within = (root, selector) => [...root.querySelectorAll(selector)];
  const box = (row) => row?.querySelector("[name=pick]");
  const picked = () => within(form, "[name=pick]:checked");

  // Selection. With nothing ticked, `a` and `d` tick the current row, and mark it `data-current` until focus leaves it.

  function show() {
    for (const all of within(form, "[data-all]")) {
      const boxes = within(all.closest("[data-group]"), ".row:not(.gone) [name=pick]");
      all.checked = boxes.length > 0 && boxes.every((each) => each.checked);
    }
    if (!reason) return;
    const rows = picked().map((each) => each.closest(".row"));
    const tools = rows.map((row) => row.querySelector(".tool").textContent);
    const count = (selector, words) => {
      const found = rows.filter((row) => row.matches(selector)).length;
      return found ? [`${found} ${words}`] : [];
    };
    $("#picked").textContent = `${rows.length} selected`;
    $("#names").textContent = [...new Set(tools)].join(", ");
    $("#partial").textContent = [...count("[data-partial]", "must be opened to approve"), ...count(".gone", "no longer waiting here")].join(", ");
    for (const label of within(form, "[data-target]")) label.textContent = $("[data-current]") ? tools[0] : "selected";
    for (const label of within(form, ".bulk .target")) label.textContent = $("[data-current]") ? "" : $("#names").textContent;
  }

  // A reason belongs to the rows that it was typed for. It follows the selection while one of them is ticked and waiting.
  let typedFor = [];
  reason?.addEventListener("input", () => (typedFor = picked().map((each) => each.value)));
  function select() {
    const now = picked().map((each) => each.value).sort();
    const carriesOn = picked().some((each) => typedFor.includes(each.value) && !each.closest(".gone"));
    if (!carriesOn || !reason.value) typedFor = now;
    reason?.dispatchEvent(new CustomEvent("draft:subject", { bubbles: true, detail: { subject: now.join(), carriesOn } }));
    show();
  }

  function release() {
    const current = $("[data-current]");
    if (!current) return;
    current.checked = false;
    delete current.dataset.current;
    select();
  }

  form.addEventListener("change", ({ target }) => {
    if (target.type !== "checkbox") return;
    delete $("[data-current]")?.dataset.current;
    if (target.matches("[data-all]")) {
      for (const each of within(target.closest("[data-group]"), "[name=pick]")) each.checked = target.checked && !each.closest(".gone");
    }
    select();
  });
  form.addEventListener("focusin", ({ target }) => {
    if (!target.closest(".bulk") && !target.matches("[data-current]")) release();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing) $("[data-current]")?.closest(".row").querySelector(".tool").focus();
  });

  document.addEventListener("shortcut", (event) => {
    const key = event.detail;
    const pick = box(document.activeElement.closest(".row"));
    if (key === "x" && pick) pick.click();
    if (key !== "a" && key !== "d") return;
    if (pick && !picked().length && !pick.closest(".gone")) {
      pick.checked = true;
      pick.dataset.current = "";
      select();
    }
    if (key === "d" || !reason.value) return;
    if ($("[data-current]")) {
      reason.value = ""; // it was typed for a denial
      reason.dispatchEvent(new Event("input", { bubbles: true }));
    } else if (!pick?.checked) {
      event.preventDefault();
      document.dispatchEvent(new CustomEvent("refused", { detail: "You typed a reason for the selected rows. Deny them, or clear it." }));
    }
  });

  // Updates

  // A row keeps its arguments and its digest for good. An edit only marks it.
  document.addEventListener("live:received", ({ detail: region }) => {
    for (const fresh of within(region, "[data-row]")) {
      const row = form.querySelector(`[data-row="${fresh.dataset.row}"]`);
      if (!row || row.dataset.digest === fresh.dataset.digest) continue;
      const marked = row.cloneNode(true);
      marked.classList.remove("gone");
      marked.classList.add("outdated");
      marked.querySelector("[data-votes]").textContent = "Edited since. Open it.";
      // If the edit moved it to the other group, this copy joins the page, and must not bring a tick along.
      for (const each of within(marked, "[name=pick]")) {
        each.checked = false;
        delete each.dataset.current;
      }
      fresh.replaceWith(marked);
    }
  });

  document.addEventListener("live:merged", () => {
    for (const note of within(form, ":is(.gone .row, .row.gone) [data-votes]")) note.textContent = "No longer here";
    for (const row of within(form, ".gone .row")) row.classList.add("gone");
    for (const total of within(form, ".gone [data-total]")) total.textContent = "0";
    const tools = $(".filters [name=tool]");
    const known = new Set([...tools.options].map((each) => each.value));
    const added = within($("#tools"), "option").filter((each) => !known.has(each.value));
    if (tools !== document.activeElement) tools.append(...added.map((each) => each.cloneNode(true)));
    const waiting = Number($("#tabs").dataset.waiting);
    document.title = document.title.replace(/^(\(\d+\) )?/, waiting ? `(${waiting}) ` : "");
    select();
  });
  addEventListener("pageshow", select);
  select();
})();
