import type { ComponentChildren, VNode } from "preact";
import { Icon, type IconName } from "./Icon";

interface Props {
  title: string;
  icon?: IconName;
  role?: "status" | "alert";
  children?: ComponentChildren;
}

/** Stands where there is nothing to show, and says why. */
export function Placeholder({ title, icon, role = "status", children }: Props): VNode {
  return (
    <div class="placeholder" role={role}>
      {icon && <Icon name={icon} />}
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}
