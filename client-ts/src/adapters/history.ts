/**
 * Tells apart the tool calls of a conversation whose model reuses their ids, such as `call_0` in every turn.
 * All of it is read from the agent's saved state, so a call that is resumed in another process gets the same id.
 */

import { digest } from "../base/digest.js";

// The server's limit is 256, and the suffixes need room.
const MAX_ID = 200;

/** A message from the user, or the answer to a tool call. `uses` outlives older messages, which an agent may trim. */
export type Entry = { prompt: string } | { answered: string; uses?: Record<string, number> };

/** Where a tool call stands in its conversation. */
export interface Position {
  readonly callId: string;
  /** The user's messages up to the call, which are the same again on a rerun. Null if they are not known. */
  readonly prompts: string[] | null;
  /** The framework's name for the model's response, which is the same again on a resume. */
  readonly turnId?: string;
  /** Where no count can be saved: the provider's names for this call, and for one before the current prompt. */
  readonly item?: string;
  readonly previousItem?: string;
}

/** Reads a conversation from its start. */
export class History {
  readonly #prompts: string[] = [];
  readonly #lastUses = new Map<string, number>();
  readonly #answeredCallIds = new Set<string>();

  constructor(entries: Iterable<Entry>) {
    for (const entry of entries) {
      if ("prompt" in entry) {
        this.#prompts.push(entry.prompt);
        continue;
      }
      const { answered: id, uses = {} } = entry;
      const counts = new Map([[id, this.#nextUse(id)], ...Object.entries(uses)]);
      for (const [each, use] of counts) this.#lastUses.set(each, Math.max(use, this.#lastUses.get(each) ?? 0));
      this.#answeredCallIds.add(numbered(id, counts.get(id) ?? 1));
    }
  }

  /** The position of a call that has not been answered yet. `earlier` counts those before it in its turn with its id. */
  positionOf(modelId: string, earlier = 0): Position {
    return { callId: numbered(modelId, this.#nextUse(modelId) + earlier), prompts: this.#prompts };
  }

  /** What to save as `uses` with the answer to this call. Empty for a model whose ids are random. */
  usesAfter(modelId: string, earlier = 0): Record<string, number> {
    const uses = [...new Map(this.#lastUses).set(modelId, this.#nextUse(modelId) + earlier)];
    // A tool's name, or a counter that starts again in each turn, is likely to recur.
    return Object.fromEntries(uses.filter(([id, use]) => use > 1 || /^(\D*|(.*[_:-])?\d)$/.test(id)));
  }

  hasAnswered(callId: string | null): boolean {
    return this.#answeredCallIds.has(idInHistory(callId));
  }

  #nextUse(modelId: string): number {
    return (this.#lastUses.get(modelId) ?? 0) + 1;
  }
}

export function numbered(modelId: string, use: number): string {
  // Some providers give every call an empty id.
  const id = modelId.length > MAX_ID ? `${modelId.slice(0, 40)}~${digest(modelId).slice(0, 20)}` : modelId || "call";
  return use === 1 ? id : `${id}@${use}`;
}

/** The call id without the suffixes for a later start and for another conversation. */
export function idInHistory(callId: string | null): string {
  return (callId ?? "").replace(/#\d+$/, "").replace(/:(auto-)?[0-9a-f]{20}:1$/, "");
}

/** The text of a message whose content is a string or a list of parts. */
export function textOf(content: string | readonly object[]): string {
  return typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : "")).join("");
}
