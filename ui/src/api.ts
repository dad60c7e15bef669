// What the server in `src/cli/ui` answers. Paths are relative to the page, whose own path holds the token.
// Times are RFC 3339. A value that is unknown is null or absent.

/** The body of every answer that is not 2xx. */
export interface ApiError {
  /** `unreachable`: the server cannot reach the cluster. `refused`: the action does not apply to the job as it is. */
  kind: "forbidden" | "notFound" | "unreachable" | "refused" | "other";
  message: string;
}

/** `GET api/session` */
export interface Session {
  mode: "cluster" | "local";
  /** The kubeconfig's context, or the manifest's file. */
  name: string;
}

/** From worst to best. `Warning` is a job that runs, with a notice, a failing checkpoint or a long lag. */
export type Health = "Failed" | "Stalled" | "Reconciling" | "Warning" | "Healthy" | "Suspended" | "Completed";

export interface JobRow {
  namespace: string;
  name: string;
  health: Health;
  phase: string;
  /** What happened and what comes next. */
  message: string;
  workers: number;
  restarts: number;
  rowsPerSecond?: number | null;
  lag?: number | null;
  lastCheckpointTime?: string | null;
  created?: string | null;
}

/** `GET api/jobs`: the unhealthy first. */
export interface Jobs {
  jobs: JobRow[];
  /** Set if the list has this namespace alone: `-n` was given, or the caller may not list the others. */
  onlyNamespace?: string | null;
}

export type Kind = "Source" | "Step" | "Sink";

export interface GraphNode {
  /** Unique. A sink may be named like a step. */
  id: string;
  kind: Kind;
  name: string;
  /** A few words, such as `kafka: clicks`, `SQL` or `function`. */
  label: string;
  sql?: string | null;
  /** The ids of the nodes that it reads. */
  inputs: string[];
  /** Rows a second, over all workers. */
  rowsIn?: number | null;
  rowsOut?: number | null;
  busyPercent?: number | null;
  blockedPercent?: number | null;
  bottleneck?: "Busy" | "Blocked" | "Skewed" | null;
}

export interface Checkpoint {
  id: number;
  time: string;
  bytes: number;
  millis: number;
}

export interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
}

/** `GET api/jobs/{namespace}/{name}` */
export interface Job extends JobRow {
  workload: "pipeline" | "program" | "flink";
  attempt: number;
  /** What the spec asks, which the phase may not have followed yet. */
  suspended: boolean;
  parallelism: number;
  hasCheckpointing: boolean;
  /** The next attempt carries out a restore. */
  hasPendingRestore: boolean;
  strategy?: string | null;
  nextRestartTime?: string | null;
  /** The sentence that names the bottleneck. */
  load?: string | null;
  records?: { read: number; written: number; skipped: number; late: number } | null;
  conditions: Condition[];
  /** Empty unless the job is a pipeline. */
  graph: GraphNode[];
  /** Oldest first. */
  checkpoints: Checkpoint[];
}

export interface Sample {
  time: string;
  /** Rows a second that the sources read, and that the sinks write. */
  read?: number | null;
  written?: number | null;
  lag?: number | null;
}

/** `GET api/jobs/{namespace}/{name}/history`: what the server has seen since it started, oldest first. */
export interface History {
  samples: Sample[];
  checkpoints: Checkpoint[];
}

export interface TimelineEntry {
  time: string;
  kind: "attempt" | "failure" | "rescale" | "edit" | "other";
  /** One word, such as `Crashed` or `Running`. */
  reason: string;
  message: string;
  attempt?: number | null;
  worker?: number | null;
  /** The end of the failed worker's log. */
  log?: string | null;
  /** The earliest failure on record since the last checkpoint, or else the latest. */
  isFirstCause?: boolean;
}

/** `GET api/jobs/{namespace}/{name}/timeline`: newest first. */
export interface Timeline {
  entries: TimelineEntry[];
  /** Says what is left out, such as events that the caller may not list. */
  note?: string | null;
}

/** `GET api/jobs/{namespace}/{name}/workers` gives a list of these. */
export interface Worker {
  index: number;
  attempt: number;
  /** The pod's name, or `process 4711`. */
  name: string;
  node?: string | null;
  state: string;
}

/** `GET api/jobs/{namespace}/{name}/logs?worker=INDEX` gives the last 500 of these, oldest first. */
export interface LogLine {
  time?: string | null;
  attempt?: number | null;
  worker?: number | null;
  text: string;
}

/** `GET api/jobs/{namespace}/{name}/bad-records` gives the latest of these, newest first. They come from the logs. */
export interface BadRecord {
  time?: string | null;
  worker?: number | null;
  /** Where the record is, and what is wrong with it. */
  text: string;
}

/** `GET api/jobs/{namespace}/{name}/savepoints` gives a list of these, newest first. */
export interface Savepoint {
  name: string;
  created?: string | null;
  ready: boolean;
  message?: string | null;
  url?: string | null;
}

export type Action =
  | { action: "suspend" | "resume" | "restart" }
  | { action: "savepoint"; name?: string }
  | { action: "restore"; checkpoint?: number; savepoint?: string; empty?: boolean; allowDataLoss?: boolean };

/**
 * `POST api/jobs/{namespace}/{name}/actions`, with an `Action` as JSON. It answers once the request stands, and does
 * not wait for the job. With `?dryRun=true` it changes nothing, and still refuses what does not apply.
 */
export interface ActionResult {
  /** The shell command that does the same, if there is one. */
  command?: string | null;
  /** What will happen, or has been asked for. */
  message: string;
}
