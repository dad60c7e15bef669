// The cluster cannot be reached for a while, and a job is deleted while it is open.

import assert from "node:assert/strict";
import { button, counts, shows } from "./support.js";

export default async function ({ page, cue }) {
  const [rows, alert] = [page.locator("tbody tr"), page.getByRole("alert")];
  await counts(rows, 100);
  await cue("cut the cluster off");
  await shows(alert, "Disconnected. This is as of");
  assert.equal(await page.locator(".stale tbody tr").count(), 100);
  await cue("fail a job and reconnect");
  await button(page, "Failed 2").waitFor();
  await alert.waitFor({ state: "detached" });

  // An answer that is slow shows as loading, and no second request joins it. The page's clock runs on meanwhile.
  await page.clock.install();
  await page.route("**/job-0", () => undefined);
  const asked = await page.evaluateHandle(() => {
    const [paths, send] = [[], fetch];
    window.fetch = (path, init) => paths.push(path) && send(path, init);
    return paths;
  });
  await Promise.all([page.waitForRequest("**/job-0"), rows.first().getByRole("link").click()]);
  await shows(page.getByRole("status"), "Loading this job");
  await page.clock.runFor(10_000);
  assert.equal((await asked.jsonValue()).filter((path) => path.endsWith("/job-0")).length, 1);
  await page.unroute("**/job-0");
  await page.getByRole("heading", { name: "job-0" }).waitFor();

  await cue("delete the job");
  await shows(alert, /Not found.*job-0/);
}
