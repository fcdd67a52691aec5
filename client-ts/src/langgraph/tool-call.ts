/** One LangGraph tool call, and the answers that a tool node understands. */

import { AIMessage, type BaseMessage, type ToolCall, ToolMessage } from "@langchain/core/messages";
import { type Command, interrupt, isGraphBubbleUp, isParentCommand, ParentCommand } from "@langchain/langgraph";
import { type FrameworkCall, maskedError, type ToolOutput, withNote } from "../adapters/framework-call.js";
import { decode, encode, isObject, type JsonObject } from "../base/json.js";
import type { Outcome } from "../base/outcome.js";
import { safeError } from "../base/redaction.js";
import { reportsError } from "../execution/receipts.js";
import { earlierWithId, historyOf, messagesOf, sendNumber, USES } from "./history.js";
import { dump, load, toolMessages } from "./results.js";

export type Answer = ToolMessage | Command;

export interface Surroundings {
  state: unknown;
  signal: AbortSignal | undefined;
  suspends: boolean;
  /** Runs the tool. `cause` is its exception, if something between turned that into a message. */
  invoke(args: JsonObject): Promise<{ value: Answer; cause?: unknown }>;
}

export function frameworkCall(
  call: ToolCall,
  { state, signal, suspends, invoke }: Surroundings,
): FrameworkCall<Answer> {
  const modelId = call.id ?? "";
  const messages = messagesOf(state);
  const history = historyOf(messages);
  const earlier = earlierWithId(messages, call, sendNumber());
  const uses = history.usesAfter(modelId, earlier);
  const metadata = Object.keys(uses).length > 0 ? { [USES]: uses } : {};
  const message = (content: string, status: "success" | "error") =>
    new ToolMessage({ content, status, name: call.name, tool_call_id: modelId, response_metadata: metadata });

  const returned = (value: Answer, note: string | null, cause?: unknown): ToolOutput<Answer> => {
    // A handoff may carry the whole history, with earlier turns' answers to the same id.
    const own = toolMessages(value).filter((each) => each.tool_call_id === modelId && !messages.includes(each));
    const errors = new Map<BaseMessage, ToolMessage["content"]>();
    for (const each of own) {
      // An exception's text was not written for a model, unlike what a tool returns.
      if (cause !== undefined) each.content = eachText(each.content, safeError);
      const parsed = typeof each.content === "string" ? decode(each.content) : null;
      if (each.status === "error" || reportsError(parsed)) errors.set(each, each.content);
      each.content = noted(each.content, note);
      each.response_metadata = { ...each.response_metadata, ...metadata };
    }
    const storedContent = (each: BaseMessage) => {
      const error = errors.get(each);
      return error === undefined ? each.content : noted(eachText(error, maskedText), note);
    };
    const failed = errors.size > 0 || cause !== undefined;
    return { answer: () => value, dump: () => dump(value, storedContent), failed, cause };
  };

  return {
    tool: call.name,
    arguments: call.args,
    position: {
      ...history.positionOf(modelId, earlier),
      turnId: messages.findLast((each) => AIMessage.isInstance(each))?.id,
    },
    signal,
    async start(args, note) {
      try {
        const { value, cause } = await invoke(args);
        return returned(value, note, cause);
      } catch (error) {
        const answer = () => {
          throw error;
        };
        if (isParentCommand(error)) {
          const output = returned(error.command, note);
          return { ...output, answer, dump: () => ({ parent: output.dump() }) };
        }
        if (isGraphBubbleUp(error as Error)) return { answer, dump: () => null, paused: true };
        throw error;
      }
    },
    replayed(stored) {
      if (isObject(stored) && "parent" in stored) throw new ParentCommand(load(stored.parent) as Command);
      return load(stored) as Answer;
    },
    succeeded: (text) => message(text, "success"),
    unsuccessful: (text) => message(text, "error"),
    suspend: suspends ? suspend : undefined,
  };
}

function suspend({ id, callId, tool, url, expiresAt }: Outcome): never {
  // `interrupt` returns each resume value that it has been given. None of them is a decision.
  for (;;) interrupt({ secondkey: { approval: id, callId, tool, url, expiresAt: expiresAt?.toISOString() ?? null } });
}

function maskedText(text: string): string {
  const masked = maskedError(decode(text) ?? text);
  return typeof masked === "string" ? masked : encode(masked);
}

function eachText(content: ToolMessage["content"], change: (text: string) => string): ToolMessage["content"] {
  if (typeof content === "string") return change(content);
  return content.map((block) => (typeof block.text === "string" ? { ...block, text: change(block.text) } : block));
}

function noted(content: ToolMessage["content"], note: string | null): ToolMessage["content"] {
  if (typeof content === "string") return withNote(content, note);
  return note ? [...content, { type: "text", text: note }] : content;
}
