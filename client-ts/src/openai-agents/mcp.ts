/** Sees the `isError` of an MCP server's result. The SDK drops it, so an error would pass for a success. */

import type { MCPServer } from "@openai/agents";
import { activeGrant, type Grant } from "../execution/grant.js";

/** The grants under which a server answered with an error. */
export const mcpFailures = new WeakSet<Grant>();

export function noticingErrors(server: MCPServer): MCPServer {
  return new Proxy(server, {
    get(target, name) {
      const member = Reflect.get(target, name);
      if (typeof member !== "function" || name === "constructor") return member;
      // A server may have private fields, so its methods must run on the server itself.
      if (name !== "callTool" && name !== "callToolResult") return member.bind(target);
      return async (...parameters: unknown[]) => {
        const result = await member.apply(target, parameters);
        const grant = activeGrant.getStore();
        if (grant && result?.isError === true) mcpFailures.add(grant);
        return result;
      };
    },
  });
}
