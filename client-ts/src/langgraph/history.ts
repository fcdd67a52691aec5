/** Reads a graph's state as a conversation. */

import { BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { type Entry, History } from "../adapters/history.js";
import { isObject } from "../base/json.js";

/** The key in a tool message's metadata under which it keeps how often each id has been used. */
export const USES = "secondkey_call_ids";

export function messagesOf(state: unknown): BaseMessage[] {
  const messages = isObject(state) ? state.messages : state;
  return Array.isArray(messages) ? messages.filter((each) => BaseMessage.isInstance(each)) : [];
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
