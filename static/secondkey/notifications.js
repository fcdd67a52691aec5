// Desktop notifications of requests that wait for this person. They opt in for each browser, and one tab polls for all.
"use strict";

(() => {
  const POLL_MS = 5000;
  const MOST_AT_ONCE = 3;
  const REMEMBERED = 2000;

  const button = document.getElementById("notifications");
  // Browsers offer both only over HTTPS and on localhost.
  if (!button || !window.Notification || !navigator.locks) return;
  const { person, url } = button.dataset;
  const ON = `notifications:${person}`;
  const TOLD = `notified:${person}`;
  const isOn = () => localStorage.getItem(ON) === "on" && Notification.permission === "granted";
  const onScreen = new Map();
  let isInLine = false;

  function raise(tag, title, body, address) {
    const notification = new Notification(title, { body, tag });
    notification.addEventListener("click", () => {
      open(address, "_blank"); // this tab may hold a half-written reason
      notification.close();
    });
    return notification;
  }

  function tell(waiting) {
    const ids = new Set(waiting.map((each) => each.id));
    for (const [id, notification] of onScreen) {
      if (!ids.has(id) && onScreen.delete(id)) notification.close();
    }
    const told = localStorage.getItem(TOLD)?.split(" ") ?? [];
    const fresh = waiting.filter((each) => !told.includes(each.id));
    if (!fresh.length) return;
    localStorage.setItem(TOLD, [...told.filter((id) => !ids.has(id)).slice(-REMEMBERED), ...ids].join(" "));
    if (fresh.length > MOST_AT_ONCE) raise(fresh[0].id, `${fresh.length} calls need your approval`, "Open the inbox to review them.", fresh[0].inbox);
    else for (const each of fresh) onScreen.set(each.id, raise(each.id, each.title, each.body, each.url));
  }

  // False once this tab should leave the polling to another, as after a sign-out or the loss of its workspace.
  async function poll() {
    const answer = await fetch(url, { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(20000) });
    if (!answer.ok) return false;
    const found = await answer.json();
    if (found.person !== person) return false;
    if (isOn()) tell(found.waiting);
    return true;
  }

  // The tab that holds the lock polls. When it closes, the browser hands the lock to the next.
  async function takeTurns() {
    const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MS));
    isInLine = true;
    while (isOn()) {
      await navigator.locks.request(ON, async () => {
        while (isOn() && (await poll().catch(() => false))) await pause();
      });
      await pause();
    }
    isInLine = false;
  }

  function update() {
    button.hidden = false;
    button.disabled = Notification.permission === "denied";
    button.textContent = button.disabled ? "Desktop notifications are blocked in this browser" : `Turn ${isOn() ? "off" : "on"} desktop notifications`;
    if (isOn() && !isInLine) takeTurns();
  }

  button.addEventListener("click", async ({ detail: clicks }) => {
    if (clicks > 1) return; // the second half of a double click would undo the first
    if (isOn()) localStorage.removeItem(ON);
    else if ((await Notification.requestPermission()) === "granted") localStorage.setItem(ON, "on");
    update();
  });
  addEventListener("storage", update);
  addEventListener("focus", update);
  update();
})();
