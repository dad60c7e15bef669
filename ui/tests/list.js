// No job, and then a thousand.

import assert from "node:assert/strict";
import { button, counts, hasFocus, shows, showsMarkupAsText } from "./support.js";

export default async function ({ page, cue, address }) {
  const [rows, status, search] = [page.locator("tbody tr"), page.getByRole("status"), page.getByRole("searchbox")];
  const link = (name) => page.getByRole("link", { name: new RegExp(`/ ?${name}$`) });
  await shows(status, "There are no jobs yet");
  await cue("create a thousand jobs");
  await button(page, "Healthy 998").waitFor();
  await shows(status, "1–100 of 1,000");
  await shows(rows.nth(0), /Failed.*job-999/);
  await shows(rows.nth(1), /Stalled.*job-998/);
  await showsMarkupAsText(rows);

  await button(page, "Next").click();
  await page.reload();
  await shows(status, "101–200 of 1,000");
  await button(page, "Stalled 1").click();
  await counts(rows, 1);
  await page.keyboard.press("Escape");
  await counts(rows, 100);

  await page.keyboard.press("/");
  await page.keyboard.type("TEAM-3 job-99");
  await counts(rows, 4);
  await page.reload();
  await counts(rows, 4);
  assert.equal(await search.inputValue(), "TEAM-3 job-99");
  for (const key of ["j", "ArrowDown", "j", "k"]) await page.keyboard.press(key);
  await hasFocus(link("job-99"));
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "job-99", exact: true }).waitFor();
  await page.keyboard.press("Escape");
  await counts(rows, 4);

  await search.fill("no such job");
  await shows(status, "No job matches");
  await search.fill("onerror");
  await search.press("Enter");
  await page.getByRole("heading", { name: "job-999" }).waitFor();
  await showsMarkupAsText(page.getByRole("main"));

  await page.goto(`${address}#/jobs/team-0/..%2F..%2Fsession`);
  await shows(status, "There is no such page");
  await page.getByRole("link", { name: "Go to the start" }).click();
}
