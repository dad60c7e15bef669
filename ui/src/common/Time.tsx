import type { VNode } from "preact";
import { clock, relative, UNKNOWN } from "../format";

/** A time of day or, with `ago`, the time since. Pointing at it shows it in full. */
export function Time({ time, ago = false }: { time: string | null | undefined; ago?: boolean }): VNode {
  if (!time) return <>{UNKNOWN}</>;
  return (
    <time dateTime={time} title={time}>
      {ago ? relative(time) : clock(time)}
    </time>
  );
}
