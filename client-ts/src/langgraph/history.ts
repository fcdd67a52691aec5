/** Reads a graph's state as a conversation. */

import { isDeepStrictEqual } from "node:util";
import { AIMessage, BaseMessage, HumanMessage, type ToolCall, ToolMessage } from "@langchain/core/messages";
import { getConfig } from "@langchain/langgraph";
import { type Entry, History } from "../adapters/history.js";
import { isObject } from "../base/json.js";

/** The key in a tool message's metadata under which it keeps how often each id has been used. */
export const USES = "secondkey_call_ids";

export function messagesOf(state: unknown): BaseMessage[] {
  const messages = isObject(state) ? state.messages : state;
  return Array.isArray(messages) ? messages.filter((each) => BaseMessage.isInstance(each)) : [];
}

export function lastCalls(messages: BaseMessage[]): ToolCall[] {
  return messages.findLast((each) => AIMessage.isInstance(each))?.tool_calls ?? [];
}

/** How many calls before this one in the last turn have its id. */
export function earlierWithId(messages: BaseMessage[], call: ToolCall, sentAs?: unknown): number {
  const calls = lastCalls(messages);
  const isEqual = ({ id, name, args }: ToolCall) =>
    id === call.id && name === call.name && isDeepStrictEqual(args, call.args);
  const candidates = [
    calls.findIndex((each) => each.args === call.args && isEqual(each)),
    // A `Send` copies its call, but its task is numbered in the order of the turn.
    calls.findIndex((each, index) => index === sentAs && isEqual(each)),
    calls.findIndex(isEqual),
  ];
  const position = candidates.find((index) => index >= 0) ?? 0;
  return calls.slice(0, position).filter(({ id }) => id === call.id).length;
}

/** The number of the running task among those that a `Send` started, if it is one. */
export function sendNumber(): unknown {
  const path = getConfig()?.metadata?.langgraph_path;
  return Array.isArray(path) && path[0] === "__pregel_push" ? path[1] : undefined;
}

export function historyOf(messages: BaseMessage[]): History {
  return new History(
    messages.flatMap((message): Entry[] => {
      if (HumanMessage.isInstance(message)) return [{ prompt: message.text }];
      if (!ToolMessage.isInstance(message)) return [];
      const metadata: Record<string, unknown> = message.response_metadata;
      return [{ answered: message.tool_call_id, uses: metadata[USES] as Record<string, number> | undefined }];
    }),
  );
}
