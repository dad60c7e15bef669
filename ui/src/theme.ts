import { createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

export type Theme = "light" | "dark";

export const ThemeContext = createContext<Theme>("light");

const KEY = "theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const ofSystem = (): Theme => (prefersDark.matches ? "dark" : "light");

/** A browser that blocks site data throws on any use of the storage. The choice then lasts until a reload. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

/** The theme, and a switch to the other one. Switching back to the system's theme follows the system again. */
export function useTheme(): [Theme, () => void] {
  const [system, setSystem] = useState(ofSystem);
  const [chosen, setChosen] = useState(() => storage()?.getItem(KEY));
  useEffect(() => {
    prefersDark.onchange = () => setSystem(ofSystem());
  }, []);
  const theme = chosen === "light" || chosen === "dark" ? chosen : system;
  // Not in an effect: the charts read their colours in theirs, which run first.
  document.documentElement.dataset.theme = theme;

  function flip(): void {
    const other = theme === "dark" ? "light" : "dark";
    const choice = other === system ? "system" : other;
    storage()?.setItem(KEY, choice);
    setChosen(choice);
  }
  return [theme, flip];
}
