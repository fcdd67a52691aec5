/**
 * Reads a run's items as a conversation. A tool is given only the run's context, so they are kept by that.
 *
 * The SDK keeps only the latest call with each id, and lets a model use an id once for each prompt. So a reused id is
 * numbered by the count of prompts. An application that trims its history keeps that count down, and an item has no
 * field in which to save it, so a position also names an earlier call: the last with its id, or else the last of all.
 */

import type { AgentInputItem, RunContext, RunState } from "@openai/agents";
import { idInHistory, numbered, type Position, textOf } from "../adapters/history.js";

const conversations = new WeakMap<RunContext, Conversation>();

class Conversation {
  readonly #prompts: string[] = [];
  /** For each id, the highest number that an answered call with it can have had. */
  readonly #answered = new Map<string, number>();
  /** For each id, the provider's name for the last call with it before the current prompt. */
  readonly #previousItems = new Map<string, string | undefined>();
  readonly #lastItem: string | undefined;

  /** `input` is the start of `items`, where a later call with the same id has not yet replaced an earlier one. */
  constructor(items: AgentInputItem[], input: AgentInputItem[]) {
    const lastPrompt = input.findLastIndex((item) => "role" in item && item.role === "user");
    for (const item of input.slice(0, lastPrompt + 1)) {
      if (item.type !== "function_call") continue;
      this.#previousItems.set(item.callId, item.id);
      this.#lastItem = item.id;
    }
    for (const item of items) {
      if (item.type === "function_call_result") this.#answered.set(numbered(item.callId, 1), this.#number);
      else if ("role" in item && item.role === "user") this.#prompts.push(textOf(item.content));
    }
  }

  positionOf(modelId: string): Position {
    const use = this.#answered.has(numbered(modelId, 1)) ? this.#number : 1;
    const previousItem = this.#previousItems.get(modelId) ?? this.#lastItem;
    return { callId: numbered(modelId, use), prompts: this.#prompts, previousItem };
  }

  hasAnswered(callId: string | null): boolean {
    const [, id = "", use = 1] = /^(.*?)(?:@(\d+))?$/s.exec(idInHistory(callId)) ?? [];
    return Number(use) <= (this.#answered.get(id) ?? 0);
  }

  get #number(): number {
    return 1 + Math.max(1, this.#prompts.length);
  }
}

export function remember(context: RunContext, items: AgentInputItem[], input = items): Conversation {
  const conversation = new Conversation(items, input);
  conversations.set(context, conversation);
  return conversation;
}

export function rememberState(state: Pick<RunState<unknown, never>, "_context" | "_originalInput" | "history">) {
  return remember(state._context, state.history, typeof state._originalInput === "string" ? [] : state._originalInput);
}

/** A saved state that did not pass through `lookAgain` has no known history. */
export function positionOf(context: RunContext, modelId: string): Position {
  return conversations.get(context)?.positionOf(modelId) ?? { callId: numbered(modelId, 1), prompts: null };
}
