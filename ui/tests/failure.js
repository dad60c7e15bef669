// A worker is killed while the timeline is open.

import assert from "node:assert/strict";
import { card, fact, openTab, shows } from "./support.js";

export default async function ({ page, cue }) {
  const entries = (await openTab(page, "Timeline")).getByRole("listitem");
  await shows(entries, "attempt 1");
  assert.equal(await page.getByText("First cause").count(), 0);

  await cue("kill worker 1");
  const cause = entries.filter({ hasText: "First cause" });
  await shows(cause, "attempt 1, worker 1");
  await shows(cause, /137|SIGKILL|signal 9/);
  await shows(cause.locator("pre"), "INFO");
  await shows(entries, "attempt 2 is running");
  await fact(page, "Restarts", 1);

  await page.reload();
  await cause.waitFor();
  await page.keyboard.press("3");
  await card(page, "Workers").waitFor();
  await page.goBack();
  await cause.waitFor();
}
