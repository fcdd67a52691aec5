/**
 * Sees a tool's exception. The SDK catches it inside `invoke` and returns a string, which would pass for a result.
 *
 * A tool made with this module's `tool` hands the exception over. Of any other, only the SDK's mark on the current
 * trace span tells that there was one.
 */

import { getCurrentTraceContext, NoopSpan, NoopTrace, tool as sdkTool, withTraceContext } from "@openai/agents";

export interface ErrorCapture {
  /** The SDK turned an exception into the tool's output. */
  hasCaught: boolean;
  /** That exception, if the tool handed it over. */
  error?: unknown;
}

// A key of the call's details. Unlike an async context, those do not reach the tools of an agent inside this tool.
const CAPTURE = Symbol("secondkey.errorCapture");

/** The SDK's `tool`, with which Secondkey can tell a plain failure from one that leaves the effect in doubt. */
export const tool: typeof sdkTool = (options) => {
  const execute = async (...parameters: unknown[]) => {
    try {
      return await (options.execute as (...parameters: unknown[]) => unknown)(...parameters);
    } catch (error) {
      const details = parameters[2] as { [CAPTURE]?: ErrorCapture } | undefined;
      Object.assign(details?.[CAPTURE] ?? {}, { hasCaught: true, error });
      throw error;
    }
  };
  return sdkTool({ ...options, name: options.name ?? options.execute.name, execute } as typeof options);
};

export function capturingError<T>(capture: ErrorCapture, details: object, invoke: () => Promise<T>): Promise<T> {
  Object.assign(details, { [CAPTURE]: capture });
  const context = getCurrentTraceContext();
  // With tracing off there is no span, and otherwise parallel calls may share one. So the call gets one of its own.
  const real = context?.span ?? new NoopSpan({ type: "custom", name: "secondkey", data: {} }, undefined as never);
  const span = new Proxy(real, {
    // A span has private fields, so its members must run on the span itself.
    set: (target, name, value) => Reflect.set(target, name, value),
    get(target, name) {
      const member = Reflect.get(target, name);
      if (typeof member !== "function") return member;
      return (...parameters: unknown[]) => {
        if (name === "setError" && isCaughtMark(parameters[0])) capture.hasCaught = true;
        return member.apply(target, parameters);
      };
    },
  });
  return withTraceContext({ trace: context?.trace ?? new NoopTrace(), span }, invoke);
}

function isCaughtMark(mark: unknown): boolean {
  return String((mark as { message?: string } | undefined)?.message).startsWith("Error running tool");
}
