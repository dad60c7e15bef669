import type { VNode } from "preact";

const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  logo: "M2 4h8M5 8h9M2 12h7",
  sun: "M8 5.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 0 0 0-5.5M8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1",
  moon: "M13.75 9.5A6 6 0 1 1 6.5 2.25a4.9 4.9 0 0 0 7.25 7.25",
  check: `${CIRCLE}M5.5 8.25l1.75 1.75l3.25-3.75`,
  cross: `${CIRCLE}M6 6l4 4M10 6l-4 4`,
  stop: `${CIRCLE}M5.25 8h5.5`,
  pause: `${CIRCLE}M6.5 6v4M9.5 6v4`,
  play: `${CIRCLE}M6.75 5.75v4.5L10.25 8z`,
  clock: `${CIRCLE}M8 4.75V8l2 1.5`,
  info: `${CIRCLE}M8 7.5V11M8 5.1v.1`,
  warning: "M8 2L14.5 13.5h-13zM8 6.5v3M8 11.5v.1",
  flag: "M3.5 14V2.5h9l-2 3l2 3h-9",
  scale: "M5 13V3M2.5 5.5L5 3l2.5 2.5M11 3v10M8.5 10.5L11 13l2.5-2.5",
  edit: "M2.5 13.5l.75-3.25L11 2.5L13.5 5l-7.75 7.75z",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V4.75a2.5 2.5 0 0 1 5 0V7",
  close: "M4 4l8 8M12 4l-8 8",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
