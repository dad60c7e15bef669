import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";

export function Command({ text }: { text: string }): VNode {
  const block = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState("");
  function copy(): void {
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      // Where the browser refuses, the user can still copy the selection.
      () => block.current && getSelection()?.selectAllChildren(block.current),
    );
  }
  return (
    <div class="field">
      <div class="toolbar">
        This command does the same
        <button type="button" class="link push" onClick={copy}>
          {copied === text ? "Copied" : "Copy"}
        </button>
      </div>
      <pre ref={block}>{text}</pre>
    </div>
  );
}
