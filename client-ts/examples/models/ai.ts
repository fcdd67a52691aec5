import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import type { Script } from "./script.js";

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export function scriptedModel(script: Script) {
  const doGenerate = async ({ prompt, tools = [] }: Parameters<MockLanguageModelV4["doGenerate"]>[0]) => {
    const results = prompt
      .flatMap((message) => (message.role === "tool" ? message.content : []))
      .flatMap((part) => (part.type === "tool-result" && "value" in part.output ? [part.output.value] : []))
      .map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
    const names = tools.map((tool) => tool.name);
    const next = script(results, names);
    const content =
      typeof next === "string"
        ? [{ type: "text" as const, text: next }]
        : next.map(({ id, tool, args }) => {
            return { type: "tool-call" as const, toolCallId: id, toolName: tool, input: JSON.stringify(args) };
          });
    const unified = typeof next === "string" ? ("stop" as const) : ("tool-calls" as const);
    return { content, finishReason: { unified, raw: undefined }, usage, warnings: [] };
  };
  return new MockLanguageModelV4({
    doGenerate,
    async doStream(request) {
      const { content, finishReason } = await doGenerate(request);
      const calls = content.filter((part) => part.type === "tool-call");
      return {
        stream: simulateReadableStream({ chunks: [...calls, { type: "finish" as const, finishReason, usage }] }),
      };
    },
  });
}
