/** The adapter for the Vercel AI SDK. */

import { types } from "node:util";
import {
  asSchema,
  type ModelMessage,
  type Tool,
  type ToolApprovalResponse,
  type ToolResultPart,
  type ToolSet,
} from "ai";
import {
  asReviewed,
  type FrameworkCall,
  maskedError,
  NotStarted,
  type ProposedCall,
} from "./adapters/framework-call.js";
import { Gate, type GateOptions } from "./adapters/gate.js";
import { idInHistory } from "./adapters/history.js";
import { Progress } from "./adapters/progress.js";
import { countCall, errorWithUse, historyOf, outputWithUses, positionOf, usesAfter } from "./ai/history.js";
import { isSame } from "./base/digest.js";
import { SecondkeyError } from "./base/errors.js";
import { isObject, type Json, type JsonObject, mapValues, plain } from "./base/json.js";
import type { Run } from "./client.js";
import { currentGrant } from "./execution/grant.js";
import { reportsError } from "./execution/receipts.js";
import { NotSuspended, type Resume } from "./resumes.js";

export type { GateOptions };

type ExecuteOptions = Parameters<NonNullable<Tool["execute"]>>[1];
type InputDetails = Parameters<NonNullable<Tool["onInputAvailable"]>>[0];
type OutputDetails = Parameters<NonNullable<Tool["toModelOutput"]>>[0];
type ApprovalOptions = Pick<ExecuteOptions, "toolCallId" | "messages" | "context">;

/** Spread what it gives into `generateText`, `streamText` or an agent. */
export async function gate<Tools extends ToolSet>(
  tools: Tools,
  options: GateOptions & { run: string | Run },
): Promise<Gated<Tools>> {
  const gate = new Gate(options);
  return new Gated(tools, gate, await gate.allowlist());
}

class Gated<Tools extends ToolSet> {
  /** The tools that the run may call, each behind the gate. */
  readonly tools: Tools;
  readonly #gate: Gate;
  /** Secondkey's own errors, by the id of the call that they ended. */
  readonly #errors = new Map<string, SecondkeyError>();
  /** The counts to save with a call's result, by its input. */
  readonly #uses = new WeakMap<object, Record<string, number>>();

  constructor(tools: Tools, gate: Gate, isAllowed: (tool: string) => boolean) {
    this.#gate = gate;
    // A tool without `execute` is run by the provider or by the application, and never comes here.
    const visible = Object.entries(tools).filter(([name, tool]) => !tool.execute || isAllowed(name));
    this.tools = mapValues(Object.fromEntries(visible), (tool, name) =>
      tool.execute ? this.#behindGate(name, tool as Tool) : tool,
    ) as Tools;
  }

  /** The SDK tells the model of whatever a tool throws. This stops the agent instead, after an outage or the like. */
  readonly prepareStep = ({ messages }: { messages: ModelMessage[] }): undefined => {
    const last = messages.at(-1);
    for (const part of last?.role === "tool" ? last.content : []) {
      const error = part.type === "tool-result" && this.#errors.get(part.toolCallId);
      if (!error) continue;
      this.#errors.delete(part.toolCallId);
      throw error;
    }
  };

  /**
   * The messages with which to go on, once no call of the last turn is in review any more, and otherwise null: the
   * SDK cannot resume half a turn. Each call then goes on to the gate, which runs or refuses it.
   */
  async lookAgain(messages: ModelMessage[]): Promise<ModelMessage[] | null> {
    const responses: ToolApprovalResponse[] = [];
    for (const { approvalId, toolName, toolCallId, input } of unanswered(messages)) {
      const proposed = proposedCallOf(toolName, input, { toolCallId, messages });
      // Without a request, it was the application's own `needsApproval` or `toolApproval` that stopped the call.
      if (!(await this.#gate.hasAsked(proposed)) || (await this.#gate.isPending(proposed))) return null;
      responses.push({ type: "tool-approval-response", approvalId, approved: true });
    }
    if (responses.length === 0) return messages;
    // The SDK reads responses from the last message alone.
    const last = messages.at(-1);
    if (last?.role !== "tool") return [...messages, { role: "tool", content: responses }];
    return [...messages.slice(0, -1), { ...last, content: [...last.content, ...responses] }];
  }

  #behindGate(name: string, tool: Tool): Tool {
    const call = async (input: unknown, options: ExecuteOptions, progress?: Progress) => {
      this.#errors.delete(options.toolCallId);
      this.#uses.set(Object(input), usesAfter(input, options));
      try {
        return await this.#gate.call(toolCall(name, tool, input, options, progress));
      } catch (error) {
        if (error instanceof SecondkeyError) this.#errors.set(options.toolCallId, error);
        throw error;
      }
    };
    const gated = { ...tool, execute: (input: unknown, options: ExecuteOptions): unknown => call(input, options) };
    if (types.isGeneratorFunction(tool.execute)) {
      gated.execute = (input, options) => Progress.of((progress) => call(input, options, progress));
    }
    if (this.#gate.suspends) {
      gated.needsApproval = async (input: unknown, options: ApprovalOptions) =>
        (await asksForItself(tool, input, options)) || this.#gate.isPending(proposedCallOf(name, input, options));
    }
    gated.onInputAvailable = (options: InputDetails) => {
      countCall(options.input, options);
      return tool.onInputAvailable?.(options);
    };
    gated.toModelOutput = async (details: OutputDetails) =>
      outputWithUses(await modelOutput(tool, details), this.#uses.get(Object(details.input)));
    return gated as Tool;
  }
}

export type { Gated };

/** True if the messages wait for the command's call, and false if they are past it. Otherwise throws `NotSuspended`. */
export function shouldResume(messages: ModelMessage[], { callId }: Resume): boolean {
  const history = historyOf(messages);
  if (history.hasAnswered(callId)) return false;
  const waiting = approvalRequests(messages).map(({ toolCallId }) => history.positionOf(toolCallId).callId);
  if (waiting.includes(idInHistory(callId))) return true;
  throw new NotSuspended();
}

function toolCall(
  name: string,
  tool: Tool,
  input: unknown,
  options: ExecuteOptions,
  progress: Progress | undefined,
): FrameworkCall<unknown> {
  return {
    ...proposedCallOf(name, input, options),
    signal: options.abortSignal,
    async start(args, note) {
      const granted = await inputOf(tool, input, args);
      let result = await tool.execute?.(granted, { ...options, abortSignal: currentGrant().signal });
      if (isObject(result) && Symbol.asyncIterator in result) {
        for await (result of result as AsyncIterable<unknown>) progress?.report(result);
      }
      const noted = (value: unknown) => (note ? { result: value, secondkey: note } : value);
      const failed = reportsError(result) || result instanceof Error;
      return { answer: () => noted(result), dump: () => noted(failed ? maskedError(result) : result), failed };
    },
    replayed: (stored) => stored,
    succeeded: (message) => ({ secondkey: message }),
    unsuccessful(message, cause) {
      throw new Error(errorWithUse(message, usesAfter(input, options)[options.toolCallId]), { cause });
    },
  };
}

/** The tool's input for the granted arguments, in the types that its schema gives. */
async function inputOf(tool: Tool, asked: unknown, granted: JsonObject): Promise<unknown> {
  const isGranted = (input: unknown) => isSame(plain(input, "input", { convert: true }), granted as Json);
  if (isGranted(asked)) return asked;
  const checked = (await asSchema(tool.inputSchema).validate?.(granted)) ?? { success: true, value: granted };
  if (!checked.success) throw new NotStarted("the reviewer's arguments do not fit its schema.");
  if (!isGranted(checked.value)) throw new NotStarted("its schema would change the reviewer's arguments.");
  return checked.value;
}

function proposedCallOf(
  tool: string,
  input: unknown,
  call: { toolCallId: string; messages: ModelMessage[] },
): ProposedCall {
  return { tool, arguments: asReviewed(input), position: positionOf(input, call) };
}

async function asksForItself({ needsApproval }: Tool, input: unknown, options: ApprovalOptions): Promise<boolean> {
  return Boolean(typeof needsApproval === "function" ? await needsApproval(input, options) : needsApproval);
}

function isNoted(output: unknown): output is { secondkey: string; result?: unknown } {
  return isObject(output) && typeof output.secondkey === "string";
}

/** What the model is given for a tool's output: the same as without the gate, plus the note of an edit. */
async function modelOutput(tool: Tool, details: OutputDetails): Promise<ToolResultPart["output"]> {
  const { output } = details;
  if (!tool.toModelOutput) {
    if (typeof output === "string") return { type: "text", value: output };
    return { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") };
  }
  if (!isNoted(output)) return tool.toModelOutput(details);
  const { secondkey: text, result } = output;
  const own = result === undefined ? null : await tool.toModelOutput({ ...details, output: result });
  if (own?.type === "content") return { ...own, value: [...own.value, { type: "text", text }] };
  return { type: "text", value: JSON.stringify({ result: own && "value" in own ? own.value : undefined, text }) };
}

/** The calls of the last turn for which the SDK stopped. */
function approvalRequests(messages: ModelMessage[]) {
  const content = messages.findLast(({ role }) => role === "assistant")?.content ?? "";
  const parts = typeof content === "string" ? [] : content;
  return parts.flatMap((request) => {
    if (request.type !== "tool-approval-request") return [];
    const call = parts.find((part) => part.type === "tool-call" && part.toolCallId === request.toolCallId);
    return call?.type === "tool-call" ? [{ ...call, approvalId: request.approvalId }] : [];
  });
}

function unanswered(messages: ModelMessage[]) {
  const later = messages.slice(messages.findLastIndex(({ role }) => role === "assistant"));
  const replies = later.flatMap((message) => (message.role === "tool" ? message.content : []));
  return approvalRequests(messages).filter(({ approvalId, toolCallId }) =>
    replies.every((part) =>
      part.type === "tool-result" ? part.toolCallId !== toolCallId : part.approvalId !== approvalId,
    ),
  );
}
