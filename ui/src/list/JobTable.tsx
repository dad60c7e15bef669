import type { VNode } from "preact";
import type { JobRow } from "../api";
import { HealthBadge } from "../common/Health";
import { Sentence } from "../common/Sentence";
import { type Column, Table } from "../common/Table";
import { Time } from "../common/Time";
import { compact, count } from "../format";
import { moveFocus, useKeys } from "../keys";
import { jobLink, setQuery } from "../route";

export const JOB_LINKS = "a.job-link";
const PAGE_SIZE = 100;

const COLUMNS: Column<JobRow>[] = [
  { title: "Health", cell: (job) => <HealthBadge health={job.health} /> },
  {
    title: "Job",
    class: "job-name",
    cell: (job) => (
      <a class="job-link" href={jobLink(job)}>
        <span class="muted">{job.namespace}/</span>
        <wbr />
        {job.name}
      </a>
    ),
  },
  {
    title: "Message",
    class: "grow wide",
    cell: (job) => (
      <div class="two-lines" title={job.message}>
        <Sentence text={job.message} />
      </div>
    ),
  },
  { title: "Workers", class: "number wide", cell: (job) => count(job.workers) },
  { title: "Restarts", class: "number wide", cell: (job) => count(job.restarts) },
  { title: "Rows/s", class: "number", cell: (job) => compact(job.rowsPerSecond) },
  { title: "Lag", class: "number wide", cell: (job) => compact(job.lag) },
  { title: "Checkpoint", class: "number wide", cell: (job) => <Time time={job.lastCheckpointTime} ago /> },
];

export function JobTable({ jobs, page: asked }: { jobs: JobRow[]; page: number }): VNode {
  const pages = Math.ceil(jobs.length / PAGE_SIZE);
  const page = Math.min(Math.max(Math.floor(asked) || 1, 1), pages);
  const first = (page - 1) * PAGE_SIZE;
  const rows = jobs.slice(first, first + PAGE_SIZE);
  const [down, up] = [() => moveFocus(JOB_LINKS, 1), () => moveFocus(JOB_LINKS, -1)];
  useKeys({ j: down, ArrowDown: down, k: up, ArrowUp: up });

  function turnTo(next: number): void {
    setQuery({ page: next > 1 ? String(next) : "" });
    scrollTo(0, 0);
  }

  return (
    <>
      <div class="card jobs">
        <Table label="Jobs" columns={COLUMNS} rows={rows} rowKey={(job) => jobLink(job)} />
      </div>
      <footer class="toolbar pager">
        <span class="muted wide">
          <kbd>/</kbd> search <kbd>j</kbd>
          <kbd>k</kbd> move <kbd>Enter</kbd> open <kbd>Esc</kbd> back
        </span>
        <span class="muted push" role="status">
          {count(first + 1)}–{count(first + rows.length)} of {count(jobs.length)}
        </span>
        {pages > 1 && (
          <>
            <button disabled={page === 1} onClick={() => turnTo(page - 1)}>
              Previous
            </button>
            <button disabled={page === pages} onClick={() => turnTo(page + 1)}>
              Next
            </button>
          </>
        )}
      </footer>
    </>
  );
}
