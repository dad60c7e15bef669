import type { VNode } from "preact";
import type { JobRow } from "../api";
import { HEALTH } from "../common/Health";
import { Icon } from "../common/Icon";
import { count } from "../format";
import { setQuery } from "../route";

/** Counts the jobs by health. Each count is a button that shows those alone. */
export function HealthFilter({ jobs, chosen }: { jobs: JobRow[]; chosen: string }): VNode {
  const choose = (health: string): void => setQuery({ health: health === chosen ? "" : health, page: "" });
  return (
    <div class="filter" role="group" aria-label="Filter by health">
      <button aria-pressed={!chosen} onClick={() => choose("")}>
        All <b>{count(jobs.length)}</b>
      </button>
      {Object.entries(HEALTH).map(([health, { tone, icon }]) => {
        const { length } = jobs.filter((job) => job.health === health);
        return (
          (length > 0 || health === chosen) && (
            <button key={health} class={tone} aria-pressed={health === chosen} onClick={() => choose(health)}>
              <Icon name={icon} />
              {health} <b>{count(length)}</b>
            </button>
          )
        );
      })}
    </div>
  );
}
