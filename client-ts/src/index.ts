/** Runs an agent's tool calls through a Secondkey server. */

export {
  ConfigurationError,
  InvalidCall,
  OutcomeError,
  Paused,
  SecondkeyError,
  Unavailable,
  UnexpectedAnswer,
} from "./base/errors.js";
export type { Outcome, OutcomeOf, Status } from "./base/outcome.js";
export { type BatchEntry, Client, type ClientOptions, type GatedOptions, gated, Run } from "./client.js";
export { currentGrant, type Grant } from "./execution/grant.js";
export type { CallOptions } from "./protocol/proposal.js";
export type { EndStatus, RunOptions } from "./protocol/run.js";
export { NotSuspended, type Resume, ResumeWorker } from "./resumes.js";
