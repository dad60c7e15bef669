import type { VNode } from "preact";
import { useKeys } from "../keys";
import { jobLink, type JobRoute, type Tab, TABS } from "../route";

const TITLES: Record<Tab, string> = {
  overview: "Overview",
  timeline: "Timeline",
  workers: "Workers",
  logs: "Logs",
  checkpoints: "Checkpoints",
  "bad-records": "Bad records",
};

/** Links to the views of a job. The keys 1 to 6 follow them. */
export function Tabs({ route }: { route: JobRoute }): VNode {
  useKeys(Object.fromEntries(TABS.map((tab, index) => [index + 1, () => location.assign(jobLink(route, tab))])));
  return (
    <nav class="tabs" aria-label="Views of the job">
      {TABS.map((tab, index) => (
        <a
          key={tab}
          href={jobLink(route, tab)}
          aria-current={tab === route.tab ? "page" : undefined}
          aria-keyshortcuts={String(index + 1)}
          title={`Key: ${index + 1}`}
        >
          {TITLES[tab]}
        </a>
      ))}
    </nav>
  );
}
