/** One function tool behind the gate, and the answers that the SDK understands. */

import { type FunctionTool, invokeFunctionTool, type RunContext, ToolTimeoutError } from "@openai/agents";
import { getFunctionToolDisplayName, toSmartString } from "@openai/agents/utils";
import {
  type FrameworkCall,
  maskedError,
  NotStarted,
  type ProposedCall,
  withNote,
} from "../adapters/framework-call.js";
import type { Gate } from "../adapters/gate.js";
import { digest } from "../base/digest.js";
import { decode, encode, isObject, plain } from "../base/json.js";
import { currentGrant } from "../execution/grant.js";
import { reportsError } from "../execution/receipts.js";
import { capturingError, type ErrorCapture } from "./exceptions.js";
import { positionOf } from "./history.js";
import { mcpFailures } from "./mcp.js";

type Details = NonNullable<Parameters<FunctionTool["invoke"]>[2]>;

/** Whether the exception that the SDK hid was a timeout, nobody knows. So its outcome is `unknown`. */
class HiddenError extends Error {
  override name = "HiddenError";
  readonly isInDoubt = true;
}

const gatedTools = new WeakMap<FunctionTool, GatedTool>();
/** The exceptions that the SDK's `invoke` let through. */
const escaped = new WeakSet<object>();

export class GatedTool {
  readonly tool: FunctionTool;
  readonly name: string;
  readonly #original: FunctionTool;
  readonly #gate: Gate;

  /** A tool that is gated already asks only once. */
  static of(tool: FunctionTool, gate: Gate): GatedTool {
    const earlier = gatedTools.get(tool);
    if (!earlier) return new GatedTool(tool, gate);
    return earlier.#gate === gate ? earlier : new GatedTool(earlier.#original, gate);
  }

  private constructor(original: FunctionTool, gate: Gate) {
    this.name = getFunctionToolDisplayName(original) ?? original.name;
    this.#original = original;
    this.#gate = gate;
    this.tool = copyOf(original, {
      invoke: (context, input, details) => this.#invoke(context, input, details ?? {}),
      needsApproval: async (context, args, callId = "") =>
        (await original.needsApproval(context, args, callId)) ||
        gate.isPending(this.#proposedCall(context, args, callId)),
      // The limit is for the tool, and must not count the review.
      timeoutMs: undefined,
    });
    gatedTools.set(this.tool, this);
  }

  /** True while the call is in review, or if the tool's own `needsApproval` stopped it, which its author must answer. */
  mustWait(context: RunContext, input: string, callId: string): Promise<boolean> {
    return this.tool.needsApproval(context, parse(input) as never, callId);
  }

  #proposedCall(context: RunContext, args: unknown, modelId: string): ProposedCall {
    return { tool: this.name, arguments: args, position: positionOf(context, modelId) };
  }

  #invoke(context: RunContext, input: string, details: Details): Promise<unknown> {
    const proposed = this.#proposedCall(context, parse(input), details.toolCall?.callId ?? "");
    const { position } = proposed;
    // An agent that is called as a tool is started again after each of its own interruptions.
    const start = details.resumeState ? `#${Number.parseInt(digest(details.resumeState).slice(0, 12), 16)}` : "";
    const original = this.#original;
    const call: FrameworkCall<unknown> = {
      ...proposed,
      position: { ...position, callId: position.callId + start, item: details.toolCall?.id },
      signal: details.signal,
      async start(args, note) {
        // Encoded afresh, so that the tool reads no more than what was reviewed, such as a repeated key.
        const text = encode(args);
        const exact = decode(text);
        if (encode(plain(JSON.parse(text), "arguments", { convert: true })) !== encode(exact)) {
          throw new NotStarted("its arguments hold an integer past 2^53, which the SDK would round.");
        }
        const { value, cause } = await invoke(original, context, text, details, note !== null);
        const failed = cause !== undefined || reportsError(value) || mcpFailures.has(currentGrant());
        const dump = () => explained(original, failed ? maskedError(value) : value, note);
        return { answer: () => explained(original, value, note), dump, failed, cause };
      },
      replayed: (stored) => stored,
      succeeded: (message) => message,
      unsuccessful(message, error) {
        // Of a tool's exceptions, only those that its author wants thrown get past the SDK's `invoke`.
        const isThrown =
          error instanceof ToolTimeoutError
            ? original.timeoutBehavior === "raise_exception"
            : escaped.has(error as object);
        if (isThrown) throw error;
        return message;
      },
    };
    return this.#gate.call(call);
  }
}

async function invoke(tool: FunctionTool, runContext: RunContext, input: string, given: Details, isEdited: boolean) {
  const { signal } = currentGrant();
  // A tool that reads its arguments from the details must find the granted ones there too.
  const toolCall = given.toolCall && isEdited ? { ...given.toolCall, arguments: input } : given.toolCall;
  const details = copyOf(given, { signal, toolCall });
  const hasEntered = watchEntry(details);
  const capture: ErrorCapture = { hasCaught: false };
  const strict = copyOf(tool, { timeoutBehavior: "raise_exception" });
  try {
    const value = await capturingError(capture, details, () =>
      invokeFunctionTool({ tool: strict, runContext, input, details }),
    );
    if (!capture.hasCaught) return { value };
    if ("error" in capture) return { value, cause: capture.error ?? null };
    if (!hasEntered()) throw new NotStarted("its arguments do not fit its schema.");
    throw new HiddenError(`The SDK hid what ${tool.name} threw. It said: ${toSmartString(value)}`);
  } catch (error) {
    if (isObject(error) && !(error instanceof HiddenError) && !signal.aborted) escaped.add(error);
    throw error;
  }
}

/** The SDK has a callback for the moment between parsing a tool's input and entering it. */
function watchEntry(details: Details): () => boolean {
  const members = details as Record<symbol, (input: unknown) => void>;
  const name = Object.getOwnPropertySymbols(details).find((each) => each.description?.endsWith("ParsedInputCallback"));
  let hasEntered = name === undefined;
  if (name) {
    const callback = members[name];
    members[name] = (input) => {
      hasEntered = true;
      callback?.(input);
    };
  }
  return () => hasEntered;
}

function explained(tool: FunctionTool, value: unknown, note: string | null): unknown {
  if (!note) return value;
  const parts = [value].flat();
  const isStructured = parts.every((part) => isObject(part) && /^(text|image|file)$/.test(String(part.type)));
  if (isStructured && !tool.outputSchema) return [...parts, { type: "text", text: note }];
  return withNote(toSmartString(value), note);
}

/** As the SDK parses it. What is not a JSON object, or has lost digits, is refused at the gate. */
function parse(input: string): unknown {
  try {
    return JSON.parse(input.trim() || "{}");
  } catch {
    return null;
  }
}

/** The SDK keeps some of an object's settings under symbols that a spread would drop. */
function copyOf<T extends object>(original: T, changes: Partial<T>): T {
  const members = { ...Object.getOwnPropertyDescriptors(original), ...Object.getOwnPropertyDescriptors(changes) };
  return Object.create(Object.getPrototypeOf(original), members);
}
