import type { Action, ActionResult, ApiError } from "./api";
import type { JobName } from "./route";

export interface Failure {
  /** `offline`: the page's own server does not answer. */
  kind: ApiError["kind"] | "offline";
  message: string;
}

export type Answer<T> = { data: T; error?: undefined } | { data?: undefined; error: Failure };

const TIMEOUT_MS = 20_000;

/** Never throws: whatever goes wrong is a `Failure`. */
export async function request<T>(path: string, init: RequestInit = {}): Promise<Answer<T>> {
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(init.signal ? [init.signal] : [])]);
  try {
    const response = await fetch(path, { ...init, signal, cache: "no-store" });
    if (response.headers.get("Content-Type")?.startsWith("application/json")) {
      const body: unknown = await response.json();
      return response.ok ? { data: body as T } : { error: body as ApiError };
    }
    return { error: { kind: "other", message: `The server answered ${response.status}. ${await response.text()}` } };
  } catch {
    const message = "The command that serves this page does not answer. If it has ended, start it again.";
    return { error: { kind: "offline", message } };
  }
}

export function jobPath({ namespace, name }: JobName): string {
  return `api/jobs/${namespace}/${name}`;
}

export function act(job: JobName, action: Action, { dryRun = false } = {}): Promise<Answer<ActionResult>> {
  return request(`${jobPath(job)}/actions${dryRun ? "?dryRun=true" : ""}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(action),
  });
}
