/** Light or dark: the system's choice, until the user makes one. */

import { createContext } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";

const KEY = "basalt.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

export const DarkContext = createContext(false);

/** For what is painted on a canvas, where style sheets do not reach. */
export function useDark(): boolean {
  return useContext(DarkContext);
}

function applyTheme(): boolean {
  const theme = localStorage.getItem(KEY) ?? (systemDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  return theme === "dark";
}

export function useTheme(): [dark: boolean, toggle: () => void] {
  const [dark, setDark] = useState(applyTheme);
  useLayoutEffect(() => {
    systemDark.onchange = () => setDark(applyTheme());
  }, []);
  function toggle(): void {
    localStorage.setItem(KEY, dark ? "light" : "dark");
    setDark(applyTheme());
  }
  return [dark, toggle];
}
