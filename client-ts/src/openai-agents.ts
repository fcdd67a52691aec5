/** The adapter for the OpenAI Agents SDK. */

export type { GateOptions } from "./adapters/gate.js";
export { gate, lookAgain, shouldResume } from "./openai-agents/agents.js";
export { tool } from "./openai-agents/exceptions.js";
