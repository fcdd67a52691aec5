/** What the client prints by default. It uses stderr alone, as stdout may carry MCP. */

import type { Outcome } from "./outcome.js";
import { oneLine } from "./redaction.js";

export function printWarning(message: string): void {
  console.warn("Secondkey: %s", message);
}

export function printNotice({ status, tool, url, expiresAt }: Outcome): void {
  const state =
    status === "pending"
      ? `is waiting for approval${expiresAt ? ` until ${expiresAt.toLocaleString("sv", { timeZoneName: "short" })}` : ""}`
      : "was started by an earlier or parallel call; waiting for its outcome";
  printWarning(`${oneLine(tool)} ${state}\n  ${url}`);
}
