// A job of two workers that has skipped a record with markup in it.

import { counts, isDrawn, MARKUP, openTab, shows, showsMarkupAsText } from "./support.js";

export default async function ({ page }) {
  await isDrawn(page, "Checkpoints");
  const records = await openTab(page, "Bad records");
  await showsMarkupAsText(records);
  const worker = await records
    .getByRole("row")
    .filter({ hasText: MARKUP })
    .first()
    .getByRole("cell")
    .nth(1)
    .innerText();

  const workers = await openTab(page, "Workers");
  await counts(workers.getByRole("row").filter({ hasText: "Running" }), 2);
  await workers.getByRole("link", { name: "Show log" }).nth(Number(worker)).click();
  const lines = page.getByRole("log").locator("> div");
  await showsMarkupAsText(lines);

  await page.keyboard.press("/");
  await page.keyboard.type("onerror");
  await page.reload();
  await counts(lines, 1);
  await shows(lines, `worker ${worker}`);
  await page.getByLabel("Worker", { exact: true }).selectOption(String(1 - Number(worker)));
  await shows(page.getByRole("status"), /lines matches|No lines/);
}
