// The theme is the system's until the user switches it.

import { button } from "./support.js";

export default async function ({ page }) {
  const isDark = (dark) =>
    page.waitForFunction((dark) => {
      const [red] = getComputedStyle(document.documentElement).backgroundColor.match(/\d+/);
      return Number(red) < 128 === dark;
    }, dark);
  await isDark(false);
  await page.emulateMedia({ colorScheme: "dark" });
  await isDark(true);
  await button(page, "Switch to the light theme").click();
  await isDark(false);
  await page.reload();
  await button(page, "Switch to the dark theme").waitFor();
  await isDark(false);
}
