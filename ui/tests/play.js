// Usage: node play.js CHROMIUM ADDRESS SCENARIO...
//
// The tests in tests/e2e/ui run this. Each scenario is a file beside this one, and starts where the last one ended.
// All of them fail on an error in the console, a breach of the content security policy or a request to another origin.

import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { PATIENCE_MS } from "./support.js";

const [executablePath, address, ...scenarios] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, colorScheme: "light" });
page.setDefaultTimeout(PATIENCE_MS);

const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("dialog", (dialog) => problems.push(`a script has opened a dialog: ${dialog.message()}`));
page.on("request", (request) => request.url().startsWith(address) || problems.push(`a request to ${request.url()}`));
page.on("console", (message) => {
  // Chromium logs every refusal by the API, and the scenarios check how the page shows those.
  const isRefusal = message.text().startsWith("Failed to load") && message.location().url.startsWith(`${address}api/`);
  if (message.type() === "error" && !isRefusal) problems.push(message.text());
});

// The input closes if the test has failed.
const replies = createInterface({ input: process.stdin }).on("close", () => process.exit(1));

/** Has the test do or check something outside the browser, and waits until it has. */
function cue(words) {
  console.log(words);
  return new Promise((resolve) => replies.once("line", resolve));
}

try {
  await page.goto(address);
  for (const name of scenarios) {
    const { default: scenario } = await import(`./${name}.js`);
    await scenario({ page, cue, address });
    assert.deepEqual(problems, []);
  }
} catch (error) {
  process.exitCode = 1;
  console.error(error, problems, `\n${page.url()} shows:\n${await page.locator("body").innerText()}`);
  const path = join(mkdtempSync(join(tmpdir(), "streamjob-page-")), "failure.png");
  await page.screenshot({ path, fullPage: true });
  console.error(`\nA screenshot is in ${path}`);
}
await browser.close();
process.exit();
