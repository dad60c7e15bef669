import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Failure } from "../client";
import { clock } from "../format";
import type { Poll } from "../poll";
import { Icon } from "./Icon";
import { Placeholder } from "./Placeholder";
import { Sentence } from "./Sentence";

/** True below a part that is marked as stale, whose own parts then need no mark. */
const IsStale = createContext(false);

const isDisconnected = ({ kind }: Failure): boolean => kind === "offline" || kind === "unreachable";

interface Props<T> {
  poll: Poll<T>;
  /** Such as `the logs`. */
  what: string;
  children: (data: T) => ComponentChildren;
}

/** Shows what was polled, or why there is nothing. What could not be refreshed stays, and is marked. */
export function Loaded<T>({ poll: { data, time, error }, what, children }: Props<T>): VNode {
  const isInStale = useContext(IsStale);
  if (data === undefined) {
    return error ? <Unavailable error={error} what={what} /> : <Placeholder title={`Loading ${what}…`} />;
  }
  const isMarked = error !== undefined && !isInStale;
  return (
    <IsStale.Provider value={isInStale || isMarked}>
      {isMarked && (
        <p class="notice warn sticky" role="alert">
          <Icon name="warning" />
          <span>
            <strong>{isDisconnected(error) ? "Disconnected." : "Not up to date."}</strong> This is as of{" "}
            {clock(time ?? 0)}, and the page keeps trying.
            <span class="line muted">
              <Sentence text={error.message} />
            </span>
          </span>
        </p>
      )}
      <div class={isMarked ? "stack stale" : "stack"}>{children(data)}</div>
    </IsStale.Provider>
  );
}

function Unavailable({ error, what }: { error: Failure; what: string }): VNode {
  const titles: Record<Failure["kind"], string> = {
    forbidden: `You may not see ${what}`,
    notFound: "Not found",
    offline: "Disconnected",
    unreachable: "Disconnected",
    refused: `Cannot show ${what}`,
    other: `Cannot show ${what}`,
  };
  return (
    <Placeholder role="alert" title={titles[error.kind]} icon={error.kind === "forbidden" ? "lock" : "warning"}>
      <Sentence text={error.message} />
      {isDisconnected(error) && <span class="line">The page keeps trying.</span>}
    </Placeholder>
  );
}
