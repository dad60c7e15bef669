import type { VNode } from "preact";

/** A message of streamjob's, with what it puts between backticks set as code. */
export function Sentence({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}
