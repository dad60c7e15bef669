import uPlot from "uplot";

export interface Series {
  label: string;
  values: (number | null | undefined)[];
  format: (value: number | null | undefined) => string;
  /** The distances that the marks on its axis may have. */
  steps?: number[];
  bars?: boolean;
  /** Measures it on the right. */
  ownAxis?: boolean;
}

const [RIGHT, LEFT] = [1, 3];
const HEIGHT = 150;
const LEAST_SECONDS = 30;
const TIME_STEPS = [1 / 6, 0.5, 1, 2, 5, 10, 30, 60, 180, 360, 720, 1440, 14_400, 144_000].map(
  (minutes) => minutes * 60,
);

/** How uPlot draws these series, in the colours of the present theme. */
export function options(series: Series[], width: number, onPoint: (index: number | null) => void): uPlot.Options {
  const style = getComputedStyle(document.documentElement);
  const colour = (name: string): string => style.getPropertyValue(`--${name}`);
  const axis = { stroke: colour("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false }, gap: 4 };
  const fromZero: uPlot.Scale = { range: (_, __, max) => [0, max > 0 ? max * 1.15 : 1] };
  const measured = series.filter((it, index) => index === 0 || it.ownAxis);
  return {
    width,
    height: HEIGHT,
    padding: [8, measured.length > 1 ? 0 : 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx ?? null)] },
    scales: { x: { range: timeRange }, y: fromZero, own: fromZero },
    axes: [
      { ...axis, size: 24, space: 60, incrs: TIME_STEPS, grid: { show: false }, values: timeLabels },
      ...measured.map(({ format, steps, ownAxis }): uPlot.Axis => ({
        ...axis,
        size: 56,
        ...(steps && { incrs: steps }),
        scale: ownAxis ? "own" : "y",
        // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- The enum exists only as a type.
        side: ownAxis ? RIGHT : LEFT,
        grid: { show: !ownAxis, stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(format),
      })),
    ],
    series: [
      {},
      ...series.map(({ bars, ownAxis }, index): uPlot.Series => {
        const stroke = colour(`series-${index + 1}`);
        if (bars) {
          const paths = uPlot.paths.bars?.({ size: [0.6, 10, 3] });
          return { stroke, fill: `${stroke}99`, width: 0, paths, points: { show: false } };
        }
        // A line through one value would be invisible.
        const points = { show: (plot: uPlot) => plot.data[0].length < 3, fill: stroke };
        const look = index === 0 ? { fill: `${stroke}1a` } : { dash: [5, 3] };
        return { stroke, width: 1.75, scale: ownAxis ? "own" : "y", points, ...look };
      }),
    ],
  };
}

function timeRange(plot: uPlot): uPlot.Range.MinMax {
  const [times] = plot.data;
  const last = times[times.length - 1] ?? 0;
  const span = Math.max(last - (times[0] ?? 0), LEAST_SECONDS);
  return [last - span * 1.04, last + span * 0.04];
}

function timeLabels(_: uPlot, ticks: number[], __: number, ___: number, step: number): string[] {
  const format = uPlot.fmtDate(step < 60 ? "{HH}:{mm}:{ss}" : step < 86_400 ? "{HH}:{mm}" : "{MMM} {D}");
  return ticks.map((seconds) => format(new Date(seconds * 1000)));
}
