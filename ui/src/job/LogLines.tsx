import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { LogLine } from "../api";
import { Time } from "../common/Time";

/** The sequences that set a terminal's colours. */
const COLOURS = /\u001b\[[0-9;]*m/g;
/** The time that streamjob's own lines begin with. The page shows it in the margin. */
const OWN_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z +(?=DEBUG|INFO|WARN|ERROR)/;

/** Follows the end. While the user has scrolled up, it keeps the lines as they were, so that they can be read. */
export function LogLines({ lines }: { lines: LogLine[] }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [held, hold] = useState<LogLine[]>();
  useLayoutEffect(() => {
    if (!held) box.current?.scrollTo(0, box.current.scrollHeight);
  });
  return (
    <div class="log-frame">
      <div
        ref={box}
        class="log"
        role="log"
        aria-live="off"
        aria-label="Log lines"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          hold(scrollHeight - scrollTop - clientHeight < 8 ? undefined : (held ?? lines))
        }
      >
        {(held ?? lines).map((line, index) => (
          <Line key={index} line={line} />
        ))}
      </div>
      {held && <button onClick={() => hold(undefined)}>Follow the end</button>}
    </div>
  );
}

function Line({ line }: { line: LogLine }): VNode {
  const plain = line.text.replace(COLOURS, "");
  const text = line.time ? plain.replace(OWN_TIME, "") : plain;
  return (
    <div class={text.startsWith("ERROR") ? "bad" : text.startsWith("WARN") ? "warn" : undefined}>
      <span class="muted">
        {line.time && <Time time={line.time} />}
        {line.attempt != null && ` attempt ${line.attempt}`}
        {line.worker != null && ` worker ${line.worker}`}
      </span>
      <span>{text}</span>
    </div>
  );
}
