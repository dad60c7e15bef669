// From the list of one namespace to its job `counter`, which runs in pods.

import { card, counts, openTab, shows } from "./support.js";

export default async function ({ page }) {
  await shows(page.getByRole("main"), /in the namespace page-\w+ only/);
  await shows(page.getByRole("row").filter({ hasText: "counter" }), /Healthy|Warning/);
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await counts(card(page, "Graph").getByRole("button", { name: /\dK? rows\/s/ }), 4);
  await shows((await openTab(page, "Workers")).getByRole("row"), /counter-.*node/);
  await page.keyboard.press("1");
}
