/** Takes commands from a Python test, a line of JSON each, and answers each when it is done. */

import { writeSync } from "node:fs";
import { createInterface } from "node:readline";

/** A bigint travels as `{"$int": "123"}`, so that the tests do not depend on the client's own JSON. */
export function emit(message: object): void {
  const line = JSON.stringify(message, (_, value) => {
    if (value instanceof Set) return [...value];
    return typeof value === "bigint" ? { $int: String(value) } : value;
  });
  // Synchronous, as the next statement may kill the process.
  writeSync(1, `${line}\n`);
}

export function serve(commands: Record<string, (details: never, id: number) => unknown>): void {
  const lines = createInterface({ input: process.stdin });
  lines.on("close", () => process.exit());
  lines.on("line", async (line) => {
    const { id, command, details } = JSON.parse(line, (_, value) => (value?.$int ? BigInt(value.$int) : value));
    try {
      emit({ reply: id, value: (await commands[command]?.(details as never, id)) ?? null });
    } catch (thrown) {
      const { name, code, message, stack } = thrown as Error & { code?: string };
      emit({ reply: id, error: { name, code, message, stack } });
    }
  });
}
