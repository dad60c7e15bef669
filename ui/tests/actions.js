// Each of the five actions, on a running job with checkpoints. The test checks their effects from outside.

import assert from "node:assert/strict";
import { button, card, fact, hasFocus, openTab, shows } from "./support.js";

export default async function ({ page, cue }) {
  const dialog = page.getByRole("dialog");
  const isLocal = await page.getByText("Local run").isVisible();
  const open = (name) => button(page.getByRole("group", { name: "Actions" }), name).click();

  /** Only a job on a cluster has a command. */
  async function confirm(name, effect, command) {
    await shows(dialog, effect);
    if (!isLocal) await shows(dialog.locator("pre"), new RegExp(`^kubectl streamjob ${command}`));
    await button(dialog, name).click();
    await dialog.waitFor({ state: "detached" });
  }

  // Neither Enter nor Escape confirms.
  for (const key of ["Enter", "Escape"]) {
    await open("Restart");
    await shows(dialog, "Nothing is lost");
    await page.keyboard.press(key);
    await dialog.waitFor({ state: "detached" });
    await hasFocus(button(page, "Restart"));
  }

  await openTab(page, "Checkpoints");
  await open("Savepoint");
  await dialog.getByLabel("Name").fill("not a name");
  await shows(dialog.getByRole("alert"), "is not a name");
  assert(await button(dialog, "Take savepoint").isDisabled());
  await dialog.getByLabel("Name").fill("first");
  await shows(dialog, "Nothing is lost");
  await cue("nothing has changed");
  await confirm("Take savepoint", "Nothing is lost", "savepoint .*--name first");
  await card(page, "Savepoints").getByRole("cell", { name: "Ready", exact: true }).waitFor();
  await cue("the savepoint is taken");

  await open("Restart");
  await confirm("Restart", "Nothing is lost", "restart ");
  await cue("the job restarts");

  await open("Suspend");
  await confirm("Suspend", "Nothing is lost", "suspend ");
  await cue("the job is suspended");
  await fact(page, "Phase", "Suspended");
  await open("Restart");
  await shows(dialog.getByRole("alert"), "suspended");
  assert(await button(dialog, "Restart").isDisabled());
  await button(dialog, "Cancel").click();

  await card(page, "Checkpoints").getByRole("button").first().click();
  await shows(dialog, /goes back to checkpoint \d+/);
  await button(dialog, "Cancel").click();

  await open("Resume");
  await confirm("Resume", "Nothing is lost", "resume ");
  await cue("the job resumes");

  await open("Restore");
  assert(await button(dialog, "Restore").isDisabled(), "nothing is chosen yet");
  await dialog.getByLabel("Restore from").selectOption({ label: "The newest checkpoint" });
  await dialog.getByLabel("Allow data loss").check();
  await shows(dialog, "lost for good");
  await dialog.getByLabel("Restore from").selectOption({ label: "Nothing: start from the beginning" });
  await shows(dialog, "All of the job's state is lost");
  await dialog.getByLabel("Restore from").selectOption({ label: "Savepoint first" });
  await confirm("Restore", "the output since then is repeated", "restore .*--savepoint first");
  await cue("the output since the savepoint is repeated");
}
