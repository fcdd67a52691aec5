/** For hiding tools that a model cannot use. Not a security check: the server enforces the allowlists. */

const TOOL_NAME = /^[A-Za-z0-9_.:/-]{1,128}$/;

export function isAllowed(allowlists: string[][], tool: string): boolean {
  return TOOL_NAME.test(tool) && allowlists.every((patterns) => patterns.some((each) => matches(each, tool)));
}

/** A pattern is a tool's name, with `*` as a wildcard. */
function matches(pattern: string, tool: string): boolean {
  const source = pattern.replace(/\*+|\W/g, (token) => (token.startsWith("*") ? ".*" : `\\${token}`));
  return new RegExp(`^${source}$`).test(tool);
}
