import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { Script } from "./script.js";

export class ScriptedModel extends BaseChatModel {
  readonly #script: Script;
  readonly #tools: string[];

  constructor(script: Script, tools: string[] = []) {
    super({});
    this.#script = script;
    this.#tools = tools;
  }

  _llmType(): string {
    return "scripted";
  }

  override bindTools(tools: { name: string }[]): ScriptedModel {
    const names = tools.map((tool) => tool.name);
    return new ScriptedModel(this.#script, names);
  }

  async _generate(messages: BaseMessage[]) {
    const results = messages.filter((each) => ToolMessage.isInstance(each)).map((each) => each.text);
    const next = this.#script(results, this.#tools);
    const message =
      typeof next === "string"
        ? new AIMessage(next)
        : new AIMessage({ content: "", tool_calls: next.map(({ id, tool, args }) => ({ id, name: tool, args })) });
    return { generations: [{ text: message.text, message }] };
  }
}
