/** The JSON form of what a tool gives a graph: a message, or a command that may hold messages. */

import {
  BaseMessage,
  mapStoredMessageToChatMessage,
  RemoveMessage,
  type StoredMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { Command, isCommand, Send } from "@langchain/langgraph";
import { isObject, mapValues } from "../base/json.js";

const KIND = "secondkey_kind";

/** `storedContent` gives the content with which a message is stored. */
export function dump(value: unknown, storedContent: (message: BaseMessage) => unknown): unknown {
  const inner = (item: unknown) => dump(item, storedContent);
  if (value instanceof RemoveMessage) return { [KIND]: "removal", id: value.id };
  if (BaseMessage.isInstance(value)) {
    const { type, data } = value.toDict();
    // Fields that were set after the message was made are missing from `toDict`.
    const { id, response_metadata } = value;
    return { [KIND]: "message", type, data: { ...data, id, response_metadata, content: storedContent(value) } };
  }
  if (isCommand(value))
    return { [KIND]: "command", graph: value.graph, update: inner(value.update), goto: inner(value.goto) };
  if (value instanceof Send) return { [KIND]: "send", node: value.node, args: inner(value.args) };
  if (Array.isArray(value)) return value.map(inner);
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype ? mapValues(value, inner) : value;
}

export function load(stored: unknown): unknown {
  if (Array.isArray(stored)) return stored.map(load);
  if (!isObject(stored)) return stored;
  const { [KIND]: kind, ...fields } = stored;
  if (kind === "removal") return new RemoveMessage({ id: String(fields.id) });
  if (kind === "message") return mapStoredMessageToChatMessage(fields as unknown as StoredMessage);
  const loaded = mapValues(fields, load);
  if (kind === "send") return new Send(String(loaded.node), loaded.args);
  return kind === "command" ? new Command(loaded) : loaded;
}

/** Every tool message in a tool's output or a task's result. */
export function toolMessages(value: unknown): ToolMessage[] {
  if (BaseMessage.isInstance(value)) return ToolMessage.isInstance(value) ? [value] : [];
  if (isCommand(value)) return toolMessages(value.update);
  if (Array.isArray(value)) return value.flatMap(toolMessages);
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype ? toolMessages(Object.values(value)) : [];
}
