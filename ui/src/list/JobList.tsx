import type { VNode } from "preact";
import type { JobRow, Jobs } from "../api";
import { useTitle } from "../common/hooks";
import { Loaded } from "../common/Loaded";
import { Placeholder } from "../common/Placeholder";
import { usePoll } from "../poll";
import { lastList, setQuery } from "../route";
import { HealthFilter } from "./HealthFilter";
import { JobTable } from "./JobTable";
import { Search } from "./Search";

/** Every word must be somewhere in the job's namespace, name, state or message. */
function search(jobs: JobRow[], text: string): JobRow[] {
  const words = text.toLowerCase().split(/\s+/);
  return jobs.filter((job) => {
    const about = `${job.namespace}/${job.name} ${job.health} ${job.phase} ${job.message}`.toLowerCase();
    return words.every((word) => about.includes(word));
  });
}

export function JobList({ query }: { query: URLSearchParams }): VNode {
  const poll = usePoll<Jobs>("api/jobs");
  useTitle("Jobs");
  lastList.link = `#/${query.size > 0 ? "?" : ""}${query.toString()}`;
  return (
    <Loaded poll={poll} what="the jobs">
      {({ jobs, onlyNamespace }) => (
        <>
          <div class="title">
            <h1>Jobs</h1>
            <span class="muted">{onlyNamespace ? `in the namespace ${onlyNamespace} only` : "in all namespaces"}</span>
          </div>
          {jobs.length > 0 ? (
            <Matches jobs={jobs} query={query} />
          ) : (
            <Placeholder title="There are no jobs yet">
              Write one with <code>streamjob init</code> and start it with <code>kubectl apply</code>. It will show up
              here.
            </Placeholder>
          )}
        </>
      )}
    </Loaded>
  );
}

function Matches({ jobs, query }: { jobs: JobRow[]; query: URLSearchParams }): VNode {
  const [text, health] = [query.get("q") ?? "", query.get("health") ?? ""];
  const found = search(jobs, text);
  const shown = found.filter((job) => !health || job.health === health);
  return (
    <>
      <div class="toolbar">
        <Search text={text} />
        <HealthFilter jobs={found} chosen={health} />
      </div>
      {shown.length > 0 ? (
        <JobTable jobs={shown} page={Number(query.get("page"))} />
      ) : (
        <Placeholder title="No job matches">
          <button onClick={() => setQuery({ q: "", health: "", page: "" })}>Show all jobs</button>
        </Placeholder>
      )}
    </>
  );
}
