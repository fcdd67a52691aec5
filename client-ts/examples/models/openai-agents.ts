import { type Model, setTraceProcessors, Usage } from "@openai/agents";
import { assistantMessage, functionCall } from "@openai/agents/testing";
import type { Script } from "./script.js";

// The SDK would send its traces to OpenAI.
setTraceProcessors([]);

export function scriptedModel(script: Script): Model {
  return {
    async getResponse({ input, tools }) {
      const results = (typeof input === "string" ? [] : input)
        .flatMap((item) => (item.type === "function_call_result" ? [item.output] : []))
        .map((output) => (typeof output === "object" && "text" in output ? output.text : JSON.stringify(output)));
      const names = tools.map((tool) => tool.name);
      const next = script(results, names);
      const output =
        typeof next === "string"
          ? [assistantMessage(next)]
          : next.map(({ id, tool, args }) => functionCall(tool, args, { callId: id, id: crypto.randomUUID() }));
      return { output, usage: new Usage() };
    },
    getStreamedResponse() {
      throw new Error("This model does not stream.");
    },
  };
}
