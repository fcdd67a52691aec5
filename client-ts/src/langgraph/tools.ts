/** The two ways in: a middleware for `createAgent`, and a `ToolNode` for a graph of your own. */

import { type ToolCall, ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { isCommand, isGraphInterrupt } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import type { AgentMiddleware } from "langchain";
import { Gate, type GateOptions } from "../adapters/gate.js";
import { isSame } from "../base/digest.js";
import { ConfigurationError } from "../base/errors.js";
import { isObject, type JsonObject, plain } from "../base/json.js";
import { currentGrant } from "../execution/grant.js";
import { type Answer, frameworkCall, type Surroundings } from "./tool-call.js";

type Config = RunnableConfig & { state?: unknown };
type Invoke = (call: ToolCall, config?: Config) => Promise<unknown>;
interface Invokable {
  name: string;
  invoke(input: never, config?: never): Promise<unknown>;
}

/** The calls in progress, by their tool node's task. */
const inFlight = new Map<Promise<unknown>, string>();

/** Sends each tool call through Secondkey. List it last, so that it reviews what will really run. */
export function secondkeyMiddleware(options: GateOptions = {}): AgentMiddleware {
  const gate = new Gate(options);
  return {
    name: "SecondkeyMiddleware",
    async wrapModelCall(request, handler) {
      const isAllowed = await gate.allowlist(request.runtime.configurable?.thread_id);
      // A tool that cannot be invoked is run by the model's provider, and never comes here.
      return handler({ ...request, tools: request.tools.filter((tool) => !isInvokable(tool) || isAllowed(tool.name)) });
    },
    wrapToolCall(request, handler) {
      const { toolCall, tool, state, runtime } = request;
      return gatedCall(gate, toolCall, runtime, state, async (args) => {
        const guard = isInvokable(tool) ? guarded(tool, args) : undefined;
        const value = await handler({
          ...request,
          toolCall: { ...toolCall, args },
          tool: (guard?.tool ?? tool) as never,
        });
        return { value, cause: guard?.cause };
      });
    },
  };
}

/** A `ToolNode` that sends each tool call through Secondkey. */
export function secondkeyToolNode(tools: ToolNode["tools"], options: GateOptions = {}): ToolNode {
  const gate = new Gate(options);
  return new StrictToolNode(tools.map((tool) => behindGate(gate, tool)));
}

/** By default a `ToolNode` turns every error into a message, so its agent would go on after an outage. */
class StrictToolNode extends ToolNode {
  override handleToolErrors = false;

  protected override async runTool(call: ToolCall, config: RunnableConfig, state: unknown): Promise<Answer> {
    if (this.tools.some(({ name }) => name === call.name)) return super.runTool(call, config, state);
    // A name that the model made up is still for the model to correct.
    const content = `Error: Tool "${call.name}" not found.\n Please fix your mistakes.`;
    return new ToolMessage({ content, status: "error", name: call.name, tool_call_id: call.id ?? "" });
  }
}

function behindGate<Tool extends Invokable>(gate: Gate, tool: Tool): Tool {
  return withInvoke(tool, async (call, config = {}) => {
    if (call?.type !== "tool_call") throw new ConfigurationError(`${tool.name} is gated, so it takes only tool calls.`);
    return gatedCall(gate, { ...call, name: tool.name }, config, config.state, async (args) => {
      const output = await invoke(tool, { ...call, args }, config);
      if (ToolMessage.isInstance(output) || isCommand(output)) return { value: output as Answer };
      const content = typeof output === "string" ? output : JSON.stringify(output);
      return { value: new ToolMessage({ content, name: tool.name, status: "success", tool_call_id: call.id ?? "" }) };
    });
  });
}

async function gatedCall(
  gate: Gate,
  call: ToolCall,
  { configurable = {}, signal }: Pick<Config, "configurable" | "signal">,
  state: unknown,
  invoke: Surroundings["invoke"],
): Promise<Answer> {
  if (gate.suspends && !configurable.__pregel_checkpointer) {
    throw new ConfigurationError("suspend needs a graph with a checkpointer, or it could never be resumed.");
  }
  const answer = gate.call(
    frameworkCall(call, { state, signal, suspends: gate.suspends, invoke }),
    configurable.thread_id,
  );
  const task = JSON.stringify([configurable.thread_id, configurable.checkpoint_ns]);
  inFlight.set(answer, task);
  try {
    return await answer;
  } catch (error) {
    // A ToolNode walks away from its other calls at the first interrupt, even from a tool that is running.
    const siblings = [...inFlight].filter(([, where]) => where === task).map(([each]) => each);
    if (isGraphInterrupt(error)) await Promise.allSettled(siblings);
    throw error;
  } finally {
    inFlight.delete(answer);
  }
}

/** Sees the tool itself, past any middleware listed later: it runs once, and only with the granted arguments. */
function guarded(original: Invokable, granted: JsonObject) {
  const expected = structuredClone(granted);
  let hasStarted = false;
  const guard = {
    cause: undefined as unknown,
    tool: withInvoke(original, async (call, config) => {
      if (hasStarted || !isSame(plain(call.args, "arguments", { convert: true }), expected)) {
        const message = "Another middleware changed or repeated the call. List secondkeyMiddleware last.";
        throw new Error(message, { cause: guard.cause });
      }
      hasStarted = true;
      return invoke(original, call, config).catch((error) => {
        guard.cause = error;
        throw error;
      });
    }),
  };
  return guard;
}

function invoke(tool: Invokable, call: ToolCall, config: Config | undefined): Promise<unknown> {
  return (tool.invoke as Invoke)(call, { ...config, signal: currentGrant().signal });
}

function withInvoke<Tool extends Invokable>(tool: Tool, replacement: Invoke): Tool {
  const refuse = () => Promise.reject(new ConfigurationError(`${tool.name} is gated, so it must be run with invoke.`));
  return Object.create(tool, { invoke: { value: replacement }, call: { value: refuse } });
}

function isInvokable(tool: unknown): tool is Invokable {
  return isObject(tool) && typeof tool.invoke === "function";
}
