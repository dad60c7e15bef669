import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Job, LogLine } from "../api";
import { jobPath } from "../client";
import { Card } from "../common/Card";
import { Loaded } from "../common/Loaded";
import { Placeholder } from "../common/Placeholder";
import { useKeys } from "../keys";
import { usePoll } from "../poll";
import { setQuery } from "../route";
import { LogLines } from "./LogLines";

export function Logs({ job, query }: { job: Job; query: URLSearchParams }): VNode {
  const [worker, text] = [query.get("worker")?.match(/^\d+$/)?.[0] ?? "", query.get("q") ?? ""];
  const poll = usePoll<LogLine[]>(`${jobPath(job)}/logs${worker && `?worker=${worker}`}`);
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.focus() });
  const workers = new Set(Array.from({ length: Math.max(job.parallelism, job.workers) }, (_, index) => String(index)));
  if (worker) workers.add(worker);
  const controls = (
    <div class="toolbar">
      <input
        ref={input}
        type="search"
        aria-label="Filter the lines"
        placeholder="Filter"
        value={text}
        onInput={(event) => setQuery({ q: event.currentTarget.value })}
        onKeyDown={(event) => {
          if (event.key === "Escape" && !text) event.currentTarget.blur();
        }}
      />
      <select aria-label="Worker" value={worker} onChange={(event) => setQuery({ worker: event.currentTarget.value })}>
        <option value="">All workers</option>
        {[...workers].map((index) => (
          <option key={index} value={index}>
            Worker {index}
          </option>
        ))}
      </select>
    </div>
  );
  return (
    <Card title="Logs" aside={controls}>
      <Loaded poll={poll} what="the logs">
        {(all) => {
          const lines = all.filter((line) => line.text.toLowerCase().includes(text.toLowerCase()));
          if (lines.length > 0) return <LogLines key={`${worker} ${text}`} lines={lines} />;
          return <Placeholder title={all.length > 0 ? `None of the last ${all.length} lines matches` : "No lines"} />;
        }}
      </Loaded>
    </Card>
  );
}
