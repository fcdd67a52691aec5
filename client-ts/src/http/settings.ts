/** The server's address and the token, validated before anything is sent. */

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ConfigurationError } from "../base/errors.js";
import { stateFolder, systemCode } from "../base/state.js";

const DEFAULT_URL = "http://127.0.0.1:8000";

export interface Settings {
  readonly url: string;
  readonly token: string;
}

export function loadSettings(given: { url?: string; token?: string }): Settings {
  const url = given.url ?? (process.env.SECONDKEY_URL || undefined);
  const token = given.token ?? (process.env.SECONDKEY_TOKEN?.trim() || undefined);
  const login = token === undefined ? savedLogin() : null;
  if (login && url !== undefined && new URL(checkedUrl(url)).href !== new URL(checkedUrl(login.url)).href) {
    throw new ConfigurationError(
      `You are logged in to ${checkedUrl(login.url)}, and that token is not sent to ${checkedUrl(url)}. ` +
        "Run `secondkey-client login` for this address, or set SECONDKEY_TOKEN.",
    );
  }
  return { url: checkedUrl(login?.url ?? url ?? DEFAULT_URL), token: checkedToken(login?.token ?? token ?? "") };
}

/** What `secondkey-client login` saved, or null if nobody has logged in. */
function savedLogin(): Settings | null {
  const path = join(stateFolder("login"), "login.json");
  let mode: number;
  let login: Settings;
  try {
    mode = statSync(path).mode;
    const saved = JSON.parse(readFileSync(path, "utf8").trim());
    login = { url: saved.url.trim(), token: saved.token.trim() };
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(systemCode(error))) return null;
    const cause = systemCode(error) || "it is damaged";
    throw new ConfigurationError(
      `The login in ${path} cannot be read (${cause}). Run \`secondkey-client login\` again.`,
    );
  }
  // A file that others can reach may hold their token, or send ours to them.
  if (process.platform !== "win32" && mode & 0o077) {
    throw new ConfigurationError(
      `Other users can read or change ${path}. Run \`secondkey-client login\` again, or \`chmod 600\` it.`,
    );
  }
  return login;
}

function checkedUrl(given: string): string {
  const url = String(given).trim();
  // The value is not quoted back: it may be a token in the wrong variable, or hold a password.
  if (!/^https?:\/\/[^/][^\s@?#\\\p{C}]*$/iu.test(url) || !URL.canParse(url) || url.includes("@")) {
    throw new ConfigurationError(
      `SECONDKEY_URL (or url) must be an address such as ${DEFAULT_URL}: http or https, with no user name or query.`,
    );
  }
  return url.replace(/\/+$/, "").replace(/\/api\/v1$/, "");
}

function checkedToken(given: string): string {
  const token = String(given).trim();
  if (!token) {
    throw new ConfigurationError(
      "Set SECONDKEY_TOKEN (or pass token) to a runner's token. " +
        "`secondkey token create --workspace W --runner NAME` prints one. " +
        "For a personal runner, run `secondkey-client login` instead.",
    );
  }
  if (!/^[!-~]+$/.test(token)) {
    throw new ConfigurationError("SECONDKEY_TOKEN (or token) holds a space or another character that no token has.");
  }
  return token;
}
