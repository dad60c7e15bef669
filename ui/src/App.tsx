import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Jobs, Session } from "./api";
import { Loaded } from "./common/Loaded";
import { Placeholder } from "./common/Placeholder";
import { JobPage } from "./job/JobPage";
import { JobList } from "./list/JobList";
import { usePoll } from "./poll";
import { jobLink, type Route, useRoute } from "./route";
import { ThemeContext, useTheme } from "./theme";
import { TopBar } from "./TopBar";

export function App(): VNode {
  const session = usePoll<Session>("api/session", { once: true });
  const route = useRoute();
  const [theme, switchTheme] = useTheme();
  return (
    <ThemeContext.Provider value={theme}>
      <TopBar session={session.data} theme={theme} onSwitchTheme={switchTheme} />
      <main>
        <Loaded poll={session} what="the page">
          {({ mode }) => <View route={route} isLocal={mode === "local"} />}
        </Loaded>
      </main>
    </ThemeContext.Provider>
  );
}

function View({ route, isLocal }: { route: Route; isLocal: boolean }): VNode {
  switch (route.view) {
    case "list":
      return isLocal ? <OnlyJob /> : <JobList query={route.query} />;
    case "job":
      return <JobPage key={jobLink(route)} route={route} isLocal={isLocal} />;
    case "unknown":
      return (
        <Placeholder title="There is no such page">
          <a href="#/">Go to the start</a>
        </Placeholder>
      );
  }
}

/** A local run has one job, so its list leads straight there. */
function OnlyJob(): VNode {
  const poll = usePoll<Jobs>("api/jobs");
  const job = poll.data?.jobs[0];
  useEffect(() => {
    if (job) location.replace(jobLink(job));
  }, [job]);
  return (
    <Loaded poll={poll} what="the job">
      {() => <Placeholder title="The job is starting" />}
    </Loaded>
  );
}
