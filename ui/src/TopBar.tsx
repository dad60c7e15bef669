import type { VNode } from "preact";
import type { Session } from "./api";
import { Icon } from "./common/Icon";
import type { Theme } from "./theme";

interface Props {
  session: Session | undefined;
  theme: Theme;
  onSwitchTheme: () => void;
}

export function TopBar({ session, theme, onSwitchTheme }: Props): VNode {
  const label = `Switch to the ${theme === "dark" ? "light" : "dark"} theme`;
  return (
    <header class="top-bar">
      <a class="brand" href="#/">
        <Icon name="logo" />
        streamjob
      </a>
      {session && (
        <span class="session clip" title={session.name}>
          {session.mode === "local" ? "Local run" : "Context"} <b>{session.name}</b>
        </span>
      )}
      <button class="quiet" aria-label={label} title={label} onClick={onSwitchTheme}>
        <Icon name={theme === "dark" ? "sun" : "moon"} />
      </button>
    </header>
  );
}
