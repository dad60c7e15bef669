import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { ActionDialog } from "../actions/ActionDialog";
import type { Action, Job } from "../api";
import { Charts } from "../charts/Charts";
import { jobPath } from "../client";
import { useTitle } from "../common/hooks";
import { Icon } from "../common/Icon";
import { Loaded } from "../common/Loaded";
import { Sentence } from "../common/Sentence";
import { GraphCard } from "../graph/GraphCard";
import { useKeys } from "../keys";
import { usePoll } from "../poll";
import { type JobRoute, lastList, setQuery } from "../route";
import { BadRecords } from "./BadRecords";
import { Checkpoints } from "./Checkpoints";
import { Conditions } from "./Conditions";
import { Facts } from "./Facts";
import { Header } from "./Header";
import { Logs } from "./Logs";
import { Savepoints } from "./Savepoints";
import { Tabs } from "./Tabs";
import { Timeline } from "./Timeline";
import { Workers } from "./Workers";

export function JobPage({ route, isLocal }: { route: JobRoute; isLocal: boolean }): VNode {
  const poll = usePoll<Job>(jobPath(route));
  const [asked, ask] = useState<Action>();
  const [outcome, setOutcome] = useState("");
  useTitle(route.name);
  useLayoutEffect(() => scrollTo(0, 0), []);
  useKeys({
    Escape: () => {
      if (route.query.has("node")) setQuery({ node: "" });
      else if (!isLocal) location.hash = lastList.link;
    },
  });
  return (
    <>
      {!isLocal && (
        <nav class="crumbs" aria-label="Breadcrumb">
          <a href={lastList.link}>Jobs</a> / <a href={`#/?q=${route.namespace}/`}>{route.namespace}</a>
        </nav>
      )}
      <Loaded poll={poll} what="this job">
        {(job) => (
          <>
            <Header job={job} onAsk={ask} />
            {outcome && (
              <p class="notice info" role="status">
                <Icon name="info" />
                <span>
                  <Sentence text={outcome} />
                </span>
                <button class="quiet push" aria-label="Dismiss" onClick={() => setOutcome("")}>
                  <Icon name="close" />
                </button>
              </p>
            )}
            <Facts job={job} />
            <Tabs route={route} />
            <Panel job={job} route={route} onAsk={ask} />
            {asked && <ActionDialog job={job} initial={asked} onDone={setOutcome} onClose={() => ask(undefined)} />}
          </>
        )}
      </Loaded>
    </>
  );
}

function Panel({ job, route, onAsk }: { job: Job; route: JobRoute; onAsk: (action: Action) => void }): VNode {
  switch (route.tab) {
    case "overview":
      return (
        <>
          {job.graph.length > 0 && <GraphCard job={job} selected={route.query.get("node")} />}
          <Charts job={job} />
          <Conditions conditions={job.conditions} />
        </>
      );
    case "timeline":
      return <Timeline job={job} />;
    case "workers":
      return <Workers job={job} />;
    case "logs":
      return <Logs job={job} query={route.query} />;
    case "checkpoints":
      return (
        <>
          <Checkpoints job={job} onAsk={onAsk} />
          <Savepoints job={job} onAsk={onAsk} />
        </>
      );
    case "bad-records":
      return <BadRecords job={job} />;
  }
}
