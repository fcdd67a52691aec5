import type { Resume } from "secondkey-client";
import type { GateOptions } from "secondkey-client/ai";
import type { Script } from "../../examples/models/script.js";

export interface Setup {
  script: Script;
  /** By name. Each takes any object. */
  tools: Record<string, (args: Record<string, unknown>, signal: AbortSignal | undefined) => Promise<unknown>>;
  /** Null for an agent without the gate. */
  gate: (GateOptions & { run: string }) | null;
  signal: AbortSignal;
  /** Of a saved conversation, `say` keeps only the last prompt and what follows it. */
  trims?: boolean;
}

export function kept<Message extends object>(messages: Message[], { trims }: Setup): Message[] {
  return trims ? messages.slice(messages.findLastIndex((each) => "role" in each && each.role === "user")) : messages;
}

/** One framework's agent. A state is text, so that nothing passes from one step to the next in memory. */
export interface Stage {
  /** Say `prompt`, in a new conversation or in a saved one. */
  say(prompt: string, saved?: string): Promise<string>;
  resume(saved: string): Promise<string>;
  /** Approve every interruption in the framework's own way, and go on. */
  force(saved: string): Promise<string>;
  shouldResume(saved: string, command: Resume): Promise<boolean>;
}
