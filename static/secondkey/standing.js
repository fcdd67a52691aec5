// "Allow again": the sentence above the button is written from the fields that the button sends.
"use strict";

(() => {
  const form = document.getElementById("standing");
  const part = (name) => form.querySelector(`[data-reach=${name}]`);

  function describe() {
    const { seconds, runs, max_uses: uses } = form.elements;
    const pins = [...form.querySelectorAll("[name=pinned]")];
    const free = pins.filter((pin) => !pin.checked).map((pin) => pin.parentNode.querySelector("bdi").cloneNode(true));
    const count = uses.valueAsNumber;
    part("life").textContent = seconds.selectedOptions[0].text;
    part("runs").textContent = runs.selectedOptions[0].text.toLowerCase();
    part("uses").textContent = !uses.validity.valid ? "(enter a valid number of times)"
      : count ? `up to ${count} more time${count === 1 ? "" : "s"}` : "any number of times";
    part("free").replaceChildren(...free.flatMap((name, index) => (index ? [", ", name] : [name])));
    part("others").hidden = free.length === pins.length;
    part("summary").hidden = false;
  }

  // The address holds the choices, as not every browser refills the fields after Back or a reload.
  function remember() {
    const query = new URLSearchParams(location.search);
    for (const name of ["seconds", "runs", "max_uses", "offer", "pinned"]) {
      query.delete(name);
      for (const value of new FormData(form).getAll(name)) query.append(name, value);
    }
    if (form.checkValidity()) history.replaceState(history.state, "", `?${query}`);
  }

  form.addEventListener("input", describe);
  form.addEventListener("input", remember);
  // A browser that does refill them fires no input event, and may do so after this script has run.
  addEventListener("pageshow", () => setTimeout(describe));
  describe();
})();
