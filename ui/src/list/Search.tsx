import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { moveFocus, useKeys } from "../keys";
import { setQuery } from "../route";
import { JOB_LINKS } from "./JobTable";

export function Search({ text }: { text: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const clear = (): void => setQuery({ q: "", health: "", page: "" });
  useKeys({ "/": () => input.current?.focus(), Escape: clear });

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (event.key === "Enter") document.querySelector<HTMLElement>(JOB_LINKS)?.click();
    else if (event.key === "ArrowDown") moveFocus(JOB_LINKS, 1);
    else if (event.key === "Escape" && text) setQuery({ q: "", page: "" });
    else if (event.key === "Escape") input.current?.blur();
    else return;
    event.preventDefault();
  }

  return (
    <input
      ref={input}
      class="search"
      type="search"
      aria-label="Search jobs"
      aria-keyshortcuts="/"
      placeholder="Search names and messages"
      spellcheck={false}
      value={text}
      onInput={(event) => setQuery({ q: event.currentTarget.value, page: "" })}
      onKeyDown={onKeyDown}
    />
  );
}
