/** Reads the SDK's messages as a conversation, and saves the counts of reused ids in the answers to its calls. */

import type { ModelMessage, ToolResultPart } from "ai";
import { type Entry, History, type Position, textOf } from "../adapters/history.js";

type Output = ToolResultPart["output"];
type Uses = Record<string, number>;
interface ToolCall {
  toolCallId: string;
  messages: ModelMessage[];
}

/** The ids of a turn's calls so far, by the messages that the model was given. */
const turns = new WeakMap<ModelMessage[], string[]>();
/** By a call's input, which is all that the SDK's hooks share: how many calls before it in its turn have its id. */
const earlierCalls = new WeakMap<object, number>();

/** Call it for each call of a turn, in the model's order. */
export function countCall(input: unknown, { toolCallId, messages }: ToolCall): void {
  const ids = turns.get(messages) ?? [];
  earlierCalls.set(Object(input), ids.filter((id) => id === toolCallId).length);
  turns.set(messages, [...ids, toolCallId]);
}

export function positionOf(input: unknown, { toolCallId, messages }: ToolCall): Position {
  return historyOf(messages).positionOf(toolCallId, earlierCalls.get(Object(input)));
}

export function usesAfter(input: unknown, { toolCallId, messages }: ToolCall): Uses {
  return historyOf(messages).usesAfter(toolCallId, earlierCalls.get(Object(input)));
}

/** Providers ignore the options that are not their own, so the model does not see the counts. */
export function outputWithUses(output: Output, uses: Uses = {}): Output {
  if (Object.keys(uses).length === 0) return output;
  return { ...output, providerOptions: { ...optionsOf(output), secondkey: { uses } } } as Output;
}

/** Of an error the SDK keeps only the text. */
export function errorWithUse(message: string, use = 1): string {
  return use > 1 ? `${message} (Use ${use} of this call id.)` : message;
}

export function historyOf(messages: ModelMessage[]): History {
  return new History(
    messages.flatMap((message): Entry[] => {
      if (message.role === "user") return [{ prompt: textOf(message.content) }];
      if (message.role !== "tool") return [];
      return message.content.flatMap((part) =>
        part.type === "tool-result" ? [{ answered: part.toolCallId, uses: savedUses(part) }] : [],
      );
    }),
  );
}

function savedUses({ toolCallId, output }: ToolResultPart): Uses | undefined {
  if (output.type !== "error-text") return optionsOf(output)?.secondkey?.uses as Uses | undefined;
  const use = /\(Use (\d{1,9}) of this call id\.\)$/.exec(output.value)?.[1];
  return use ? { [toolCallId]: Number(use) } : undefined;
}

function optionsOf(output: Output): ToolResultPart["providerOptions"] {
  return "providerOptions" in output ? output.providerOptions : undefined;
}
