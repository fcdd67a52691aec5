/** Gates an agent and those that it hands off to, and picks an interrupted run up again. */

import { Agent, type AgentOutputType, type FunctionTool, type Handoff, type RunState, type Tool } from "@openai/agents";
import { Gate, type GateOptions } from "../adapters/gate.js";
import { idInHistory } from "../adapters/history.js";
import { ConfigurationError } from "../base/errors.js";
import type { Run } from "../client.js";
import { NotSuspended, type Resume } from "../resumes.js";
import { remember, rememberState } from "./history.js";
import { noticingErrors } from "./mcp.js";
import { GatedTool } from "./tools.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound for an agent of any context and output
type AnyAgent = Agent<any, any>;

const EVENTS = ["agent_start", "agent_end", "agent_handoff", "agent_tool_start", "agent_tool_end"] as const;

/** For each gated agent, the tools that it has shown to its model, by name. */
const toolsOf = new WeakMap<AnyAgent, Map<string, GatedTool>>();

/** A copy of the agent whose function and MCP tools go through Secondkey, as do those of its handoffs. */
export function gate<Context, Output extends AgentOutputType>(
  agent: Agent<Context, Output>,
  options: GateOptions & { run: string | Run },
): Agent<Context, Output> {
  return gatedCopy(new Gate(options), agent, new Map());
}

/**
 * Let each call whose review is over go on to the gate, which runs or refuses it. Gives `state` back.
 * Interruptions that are still in review, or that a tool's own `needsApproval` caused, stay as they are.
 */
export async function lookAgain<Context, Root extends AnyAgent>(
  state: RunState<Context, Root>,
): Promise<RunState<Context, Root>> {
  rememberState(state);
  for (const item of state.getInterruptions()) {
    const call = item.rawItem;
    if (call.type !== "function_call") continue;
    const tool = toolsOf.get(item.agent)?.get(call.namespace ? `${call.namespace}.${call.name}` : call.name);
    if (tool && !(await tool.mustWait(state._context, call.arguments, call.callId))) state.approve(item);
  }
  return state;
}

/** True if the state waits for the command's call, and false if it is past it. Otherwise throws `NotSuspended`. */
export function shouldResume<Context, Root extends AnyAgent>(
  state: RunState<Context, Root>,
  { callId }: Resume,
): boolean {
  const history = rememberState(state);
  const waiting = state
    .getInterruptions()
    .flatMap(({ rawItem }) => (rawItem.type === "function_call" ? [history.positionOf(rawItem.callId).callId] : []));
  if (waiting.includes(idInHistory(callId))) return true;
  if (history.hasAnswered(callId)) return false;
  throw new NotSuspended();
}

/** `copies` holds the agents that are done, since handoffs can form a cycle. */
function gatedCopy(gate: Gate, agent: AnyAgent, copies: Map<AnyAgent, AnyAgent>): AnyAgent {
  const known = copies.get(agent);
  if (known) return known;
  agent.tools.forEach(requireGateable);
  // The methods of its class, and not those that an earlier `gate` gave it.
  const { clone, getAllTools }: AnyAgent = Object.getPrototypeOf(agent);
  const copy = clone.call(agent, {});
  const shown = new Map<string, GatedTool>();
  copies.set(agent, copy);
  toolsOf.set(copy, shown);
  copy.handoffs = agent.handoffs.map((target) => {
    if (target instanceof Agent) return gatedCopy(gate, target, copies);
    const onInvokeHandoff: Handoff["onInvokeHandoff"] = async (context, args) =>
      gatedCopy(gate, await target.onInvokeHandoff(context, args), copies);
    return target.clone({ agent: gatedCopy(gate, target.agent, copies), onInvokeHandoff });
  });
  copy.tools = agent.tools.map((tool) =>
    tool.type === "function" ? GatedTool.of(tool as FunctionTool, gate).tool : tool,
  );
  copy.mcpServers = agent.mcpServers.map(noticingErrors);
  copy.clone = (config) => gatedCopy(gate, clone.call(copy, config), new Map());
  // The SDK asks for the tools before each turn, and only then lists those of MCP servers.
  copy.getAllTools = async (...parameters) => {
    const [tools, isAllowed] = await Promise.all([getAllTools.apply(copy, parameters), gate.allowlist()]);
    return tools.flatMap((tool): Tool[] => {
      requireGateable(tool);
      if (tool.type !== "function") return [tool];
      const gated = GatedTool.of(tool as FunctionTool, gate);
      shown.set(gated.name, gated);
      return isAllowed(gated.name) ? [gated.tool] : [];
    });
  };
  copy.on("agent_start", (context, _, items = []) => remember(context, items));
  for (const event of EVENTS) copy.on(event, (...details: unknown[]) => agent.emit(event, ...(details as never)));
  return copy;
}

function requireGateable(tool: Tool): void {
  const isHosted = tool.type === "hosted_tool" || (tool.type === "shell" && !tool.shell);
  if (tool.type !== "function" && !isHosted) {
    throw new ConfigurationError(`${tool.name} would run here without the gate. Offer it as a function tool.`);
  }
}
