import { useLayoutEffect } from "preact/hooks";

/** Binds keys by their `KeyboardEvent.key`, except while the user types or a dialog is open. */
export function useKeys(bindings: Record<string, (() => void) | undefined>): void {
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
      const isChord = event.ctrlKey || event.metaKey || event.altKey;
      const run = bindings[event.key];
      if (!run || isTyping || isChord || document.querySelector("dialog[open]")) return;
      event.preventDefault();
      run();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}

/** Moves the focus `by` places among the elements that match, or to the first if it is on none of them. */
export function moveFocus(selector: string, by: number): void {
  const all = [...document.querySelectorAll<HTMLElement>(selector)];
  const current = all.findIndex((element) => element === document.activeElement);
  all[current < 0 ? 0 : current + by]?.focus();
}
