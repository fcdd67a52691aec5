/** The adapter for LangGraph.js and LangChain's `createAgent`. */

export type { GateOptions } from "./adapters/gate.js";
export { shouldResume } from "./langgraph/resuming.js";
export { secondkeyMiddleware, secondkeyToolNode } from "./langgraph/tools.js";
