/** What a scripted model says, so that the examples and the tests need no API key. */

export interface Call {
  id: string;
  tool: string;
  args: Record<string, unknown>;
}

/** Given the tool results so far and the tools on offer: the next calls, or the final text. */
export type Script = (results: string[], tools: string[]) => Call[] | string;

export const refundScript: Script = (results) =>
  results.length > 0
    ? `The tool said: ${results.at(-1)}`
    : [{ id: "call_1", tool: "refund", args: { order: "A-1", amount: 120 } }];
