// Numbers and times as the page shows them. What is unknown is a dash.

type Maybe<T> = T | null | undefined;

export const UNKNOWN = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function count(value: Maybe<number>): string {
  return value == null ? UNKNOWN : whole.format(value);
}

/** Three digits at most, such as `12.3K`. */
export function compact(value: Maybe<number>): string {
  return value == null ? UNKNOWN : short.format(Math.round(value * 100) / 100);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function bytes(value: Maybe<number>): string {
  if (value == null) return UNKNOWN;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${Number((value / 1024 ** power).toPrecision(3))} ${units[power] ?? ""}`;
}

export function millis(value: Maybe<number>): string {
  if (value == null) return UNKNOWN;
  return value < 1000 ? `${compact(value)} ms` : `${compact(value / 1000)} s`;
}

/** Such as `5m ago` or `in 20s`. */
export function relative(time: string): string {
  const seconds = Math.round((Date.now() - Date.parse(time)) / 1000);
  const size = Math.abs(seconds);
  if (size < 1) return "just now";
  const [unit, suffix] = size < 60 ? [1, "s"] : size < 3600 ? [60, "m"] : size < 172_800 ? [3600, "h"] : [86_400, "d"];
  const span = `${Math.floor(size / unit)}${suffix}`;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** The local time of day, after the date unless that is today. */
export function clock(time: string | number): string {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return UNKNOWN;
  const isToday = date.toDateString() === new Date().toDateString();
  return `${isToday ? "" : `${day.format(date)} `}${timeOfDay.format(date)}`;
}
