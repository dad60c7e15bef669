import type { VNode } from "preact";
import type { History, Job } from "../api";
import { jobPath } from "../client";
import { Loaded } from "../common/Loaded";
import { bytes, compact, millis } from "../format";
import { usePoll } from "../poll";
import { Chart } from "./Chart";

const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);
const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();

export function Charts({ job }: { job: Job }): VNode {
  const poll = usePoll<History>(`${jobPath(job)}/history`);
  const isRunning = job.phase === "Running";
  const waiting = isRunning ? "Waiting for the first measurements" : "Nothing is measured while the job does not run";
  const noRates = job.workload === "pipeline" ? waiting : "Only a pipeline reports its rates";
  return (
    <Loaded poll={poll} what="the charts">
      {({ samples, checkpoints }) => (
        <div class="charts">
          <Chart
            title="Throughput"
            unit="rows/s"
            times={samples.map((it) => it.time)}
            series={[
              { label: "Read", values: samples.map((it) => it.read), format: compact },
              { label: "Written", values: samples.map((it) => it.written), format: compact },
            ]}
            empty={noRates}
          />
          <Chart
            title="Lag"
            unit="records"
            times={samples.map((it) => it.time)}
            series={[{ label: "Waiting", values: samples.map((it) => it.lag), format: compact, steps: WHOLE_STEPS }]}
            empty={isRunning ? "No source of this job reports its lag" : waiting}
          />
          <Chart
            title="Checkpoints"
            times={checkpoints.map((it) => it.time)}
            series={[
              { label: "Duration", values: checkpoints.map((it) => it.millis), format: millis, bars: true },
              {
                label: "Size",
                values: checkpoints.map((it) => it.bytes),
                format: bytes,
                steps: POWERS_OF_TWO,
                ownAxis: true,
              },
            ]}
            empty={job.hasCheckpointing ? "No checkpoint has been committed yet" : "This job takes no checkpoints"}
          />
        </div>
      )}
    </Loaded>
  );
}
