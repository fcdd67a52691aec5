// A submit button with `data-passkey="URL"` fetches WebAuthn options from that address, asks the browser's passkey, and
// sends its form with the answer in `passkey`. `data-creates` makes a new passkey instead of signing with one.
"use strict";

(() => {
  const bytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
  const text = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const withId = (each) => each && { ...each, id: bytes(each.id) };

  const PROBLEMS = {
    NotAllowedError: "The passkey was cancelled, took too long, or is not on this device.",
    InvalidStateError: "This device holds one of your passkeys already.",
    SecurityError: "Passkeys do not work at this address.",
    NotSupportedError: "This device cannot make a passkey that verifies you.",
    TypeError: "The server could not be reached.",
  };

  async function fetchOptions(url) {
    const response = await fetch(url);
    if (response.redirected) throw new Error("Your sign-in has changed. Reload the page.");
    if (!response.headers.get("Content-Type")?.includes("json")) throw new Error("The server refused. Reload the page.");
    const options = await response.json();
    if (!response.ok) throw new Error(options.detail);
    return options;
  }

  async function ask(button) {
    if (!window.PublicKeyCredential) throw new Error("This browser has no passkeys at this address.");
    const { nonce = "", publicKey: given } = await fetchOptions(button.dataset.passkey);
    const publicKey = {
      ...given,
      challenge: bytes(given.challenge),
      user: withId(given.user),
      allowCredentials: given.allowCredentials?.map(withId),
      excludeCredentials: given.excludeCredentials?.map(withId),
    };
    const { id, type, response } = await navigator.credentials["creates" in button.dataset ? "create" : "get"]({ publicKey });
    const parts = ["clientDataJSON", "attestationObject", "authenticatorData", "signature", "userHandle"].filter((name) => response[name]);
    const encoded = Object.fromEntries(parts.map((name) => [name, text(response[name])]));
    return { nonce, passkey: JSON.stringify({ id, rawId: id, type, response: encoded }) };
  }

  function say(button, problem) {
    // The portal's pages have a notice of their own, which moves no button.
    const notice = button.form.querySelector("[data-passkey-problem]");
    if (!notice) return problem && document.dispatchEvent(new CustomEvent("refused", { detail: problem }));
    notice.textContent = problem;
    notice.hidden = !problem;
  }

  // While the passkey's prompt is open, and then while the answer is on its way, another click asks for nothing.
  let isBusy = false;
  let answer = null;
  addEventListener("pageshow", () => (isBusy = false));

  // The answer goes only into the submission that it was made for, and never into a later one, such as a denial.
  document.addEventListener("formdata", ({ formData }) => Object.entries(answer ?? {}).forEach((field) => formData.set(...field)), true);

  document.addEventListener("submit", async (event) => {
    const { target: form, submitter: button } = event;
    if (!button?.dataset.passkey || answer) return;
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    say(button, "");
    try {
      answer = await ask(button);
      if (!button.isConnected) throw new Error("The page has changed. Check it, then try again.");
      form.requestSubmit(button);
      setTimeout(() => (isBusy = false), 3000); // in case the navigation is stopped
    } catch (error) {
      isBusy = false;
      say(button, PROBLEMS[error.name] ?? error.message);
    } finally {
      answer = null;
    }
  });
})();
