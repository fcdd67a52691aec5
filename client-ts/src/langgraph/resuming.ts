/** Whether a thread's checkpoint is one that a resume command is meant for. */

import { AIMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StateSnapshot } from "@langchain/langgraph";
import { idInHistory } from "../adapters/history.js";
import { isObject } from "../base/json.js";
import { NotSuspended, type Resume } from "../resumes.js";
import { earlierWithId, historyOf, lastCalls, messagesOf } from "./history.js";
import { toolMessages } from "./results.js";

interface Graph {
  getState(config: RunnableConfig, options: { subgraphs: boolean }): Promise<StateSnapshot>;
  interruptBefore?: unknown;
  interruptAfter?: unknown;
}

/**
 * True if the thread needs `graph.invoke(null, config)`, and false if it is past the call.
 * Throws `NotSuspended` if its checkpoint does not know of the call yet.
 */
export async function shouldResume(
  agent: Graph | { graph: Graph },
  config: RunnableConfig,
  { callId }: Resume,
): Promise<boolean> {
  const graph = "graph" in agent ? agent.graph : agent;
  const state = await graph.getState(config, { subgraphs: true });
  const states = withSubgraphs(state);
  const interrupts = state.tasks.flatMap((task) => task.interrupts);
  const waits = interrupts.flatMap(({ value }) =>
    isObject(value) && isObject(value.secondkey) ? [value.secondkey] : [],
  );
  if (waits.some((each) => idInHistory(String(each.callId)) === idInHistory(callId))) return true;
  if (states.some((each) => historyOf([...messagesOf(each.values), ...unsaved(each)]).hasAnswered(callId))) {
    if (interrupts.length > 0 || state.next.length === 0) return false;
    // An earlier resume stopped after the tool. A breakpoint looks the same, and is not ours to pass.
    const hasBreakpoints = [graph.interruptBefore ?? [], graph.interruptAfter ?? []].flat().length > 0;
    return !hasBreakpoints || state.tasks.some((task) => task.error);
  }
  // A ToolNode reports only the first of its parallel calls' interrupts.
  if (waits.length > 0 && states.some((each) => lastTurnOf(each).includes(idInHistory(callId)))) return true;
  throw new NotSuspended();
}

function withSubgraphs(state: StateSnapshot): StateSnapshot[] {
  return [state, ...state.tasks.flatMap(({ state }) => (state && "tasks" in state ? withSubgraphs(state) : []))];
}

/** Results of the current step that are not in the state's messages yet. */
function unsaved(state: StateSnapshot) {
  const messages = messagesOf(state.values);
  const saved = toolMessages(messages.slice(messages.findLastIndex((each) => AIMessage.isInstance(each))));
  const results = toolMessages(state.tasks.map((task) => task.result));
  return results.filter((result) => saved.every((each) => each.tool_call_id !== result.tool_call_id));
}

function lastTurnOf(state: StateSnapshot): string[] {
  const messages = messagesOf(state.values);
  const history = historyOf(messages);
  return lastCalls(messages).map((call) => history.positionOf(call.id ?? "", earlierWithId(messages, call)).callId);
}
