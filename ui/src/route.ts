// Everything that tells one view from another is in the address, after the `#`.

import { useLayoutEffect, useState } from "preact/hooks";

export const TABS = ["overview", "timeline", "workers", "logs", "checkpoints", "bad-records"] as const;
export type Tab = (typeof TABS)[number];

export interface JobName {
  namespace: string;
  name: string;
}

export interface JobRoute extends JobName {
  view: "job";
  tab: Tab;
  query: URLSearchParams;
}

export type Route = { view: "list"; query: URLSearchParams } | JobRoute | { view: "unknown" };

/** What Kubernetes allows as a name. Nothing else may become part of a request's path. */
const NAME = /^[a-z0-9][a-z0-9.-]*$/i;

function split(hash: string): [path: string, query: URLSearchParams] {
  const [path = "", ...rest] = hash.replace(/^#\/?/, "").split("?");
  return [path, new URLSearchParams(rest.join("?"))];
}

function parse(hash: string): Route {
  const [path, query] = split(hash);
  if (path === "") return { view: "list", query };
  const [root, namespace = "", name = "", last = "overview", ...rest] = path.replace(/\/$/, "").split("/");
  const tab = TABS.find((it) => it === last);
  const isJob = root === "jobs" && NAME.test(namespace) && NAME.test(name) && rest.length === 0;
  return isJob && tab ? { view: "job", namespace, name, tab, query } : { view: "unknown" };
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    window.onhashchange = () => setHash(location.hash);
  }, []);
  return parse(hash);
}

export function jobLink({ namespace, name }: JobName, tab: Tab = "overview"): string {
  return `#/jobs/${namespace}/${name}${tab === "overview" ? "" : `/${tab}`}`;
}

/** Changes the address's parameters without adding to the browser's history. An empty value removes one. */
export function setQuery(changes: Record<string, string>): void {
  const [path, query] = split(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") query.delete(name);
    else query.set(name, value);
  }
  history.replaceState(null, "", `#/${path}${query.size > 0 ? "?" : ""}${query.toString()}`);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** The list as it was last shown, so that the way back from a job keeps the search. */
export const lastList = { link: "#/" };
