/** Private folders under XDG_STATE_HOME, which the Python client uses too. */

import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

export function stateFolder(name: string): string {
  const home = process.env.XDG_STATE_HOME ?? "";
  return join(isAbsolute(home) ? home : join(homedir(), ".local", "state"), "secondkey", name);
}

/** The `code` of one of Node's own errors, such as `ENOENT`. */
export function systemCode(error: unknown): string {
  return String((error as NodeJS.ErrnoException | undefined)?.code ?? "");
}
