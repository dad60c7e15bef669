// Someone who may get the jobs of `team-1`, and nothing else.

import assert from "node:assert/strict";
import { button, openTab, shows } from "./support.js";

export default async function ({ page, cue, address }) {
  await shows(page.getByRole("alert"), "You may not see the jobs");
  await page.goto(`${address}#/jobs/team-1/job-1`);
  await shows(await openTab(page, "Logs"), "You may not see the logs");
  await shows(await openTab(page, "Timeline"), "Only failures are shown");

  const dialog = page.getByRole("dialog");
  await button(page, "Suspend").click();
  await shows(dialog.getByRole("alert"), "cannot patch");
  assert(await button(dialog, "Suspend").isDisabled());
  await page.keyboard.press("Escape");

  await cue("end the server");
  await shows(page.getByRole("alert"), "The command that serves this page does not answer");
  await page.locator(".stale").getByRole("heading", { name: "job-1" }).waitFor();
}
