import type { VNode } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { Card } from "../common/Card";
import { useWidth } from "../common/hooks";
import { clock } from "../format";
import { ThemeContext } from "../theme";
import { options, type Series } from "./options";

interface Props {
  title: string;
  unit?: string;
  times: string[];
  series: Series[];
  /** Said in place of a chart that has no values. */
  empty: string;
}

/** The legend has the newest values, or those under the pointer. */
export function Chart({ title, unit, times, series, empty }: Props): VNode {
  const [pointed, point] = useState<number | null>(null);
  const hasValues = series.some(({ values }) => values.some((value) => value != null));
  const index = pointed ?? times.length - 1;
  return (
    <Card title={title} aside={unit}>
      {hasValues ? (
        <>
          <Plot label={`A chart of ${title.toLowerCase()} over time`} times={times} series={series} onPoint={point} />
          <p class="legend">
            {series.map(({ label, values, format, bars }) => (
              <span key={label} class={bars ? "series bars" : "series"}>
                {label} <b>{format(values[index])}</b>
              </span>
            ))}
            <span class="push">{clock(times[index] ?? "")}</span>
          </p>
        </>
      ) : (
        <p class="no-chart">{empty}</p>
      )}
    </Card>
  );
}

interface PlotProps extends Pick<Props, "times" | "series"> {
  label: string;
  onPoint: (index: number | null) => void;
}

function Plot({ label, times, series, onPoint }: PlotProps): VNode {
  const [frame, width] = useWidth();
  const theme = useContext(ThemeContext);
  const plot = useRef<uPlot>(null);
  const data: uPlot.AlignedData = [
    times.map((time) => Date.parse(time) / 1000),
    ...series.map(({ values }) => values.map((value) => value ?? null)),
  ];
  useLayoutEffect(() => {
    if (!frame.current || width === 0) return;
    const created = new uPlot(options(series, width, onPoint), data, frame.current);
    plot.current = created;
    return () => created.destroy();
  }, [width, theme]);
  useLayoutEffect(() => plot.current?.setData(data), [times]);
  return <div class="plot" ref={frame} role="img" aria-label={label} />;
}
