import type { VNode } from "preact";
import type { Health } from "../api";
import { Icon, type IconName } from "./Icon";

/** From worst to best. Each has a shape of its own, so none depends on its colour. */
export const HEALTH: Record<Health, { tone: string; icon: IconName }> = {
  Failed: { tone: "bad", icon: "cross" },
  Stalled: { tone: "bad", icon: "stop" },
  Reconciling: { tone: "info", icon: "clock" },
  Warning: { tone: "warn", icon: "warning" },
  Healthy: { tone: "good", icon: "check" },
  Suspended: { tone: "idle", icon: "pause" },
  Completed: { tone: "idle", icon: "flag" },
};

export function HealthBadge({ health }: { health: Health }): VNode {
  return (
    <span class={`badge ${HEALTH[health].tone}`}>
      <Icon name={HEALTH[health].icon} />
      {health}
    </span>
  );
}
