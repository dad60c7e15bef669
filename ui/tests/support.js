import assert from "node:assert/strict";

/** Enough for anything that takes a few seconds, on a loaded machine. */
export const PATIENCE_MS = 90_000;

/** What the tests put into records, messages and SQL. */
export const MARKUP = "<img src=x onerror=alert(1)><b id=injected>";

/** Waits until an element of `locator` holds `text`, which is a string or a pattern. */
export function shows(locator, text) {
  return locator.filter({ hasText: text }).first().waitFor();
}

export async function showsMarkupAsText(locator) {
  await shows(locator, MARKUP);
  assert.equal(await locator.page().locator("img, #injected").count(), 0);
}

export function hasFocus(locator) {
  return locator.and(locator.page().locator(":focus")).waitFor();
}

/** Waits until `locator` has just so many elements. */
export async function counts(locator, count) {
  await locator.nth(count - 1).waitFor();
  await locator.nth(count).waitFor({ state: "detached" });
}

export function card(page, name) {
  return page.getByRole("region", { name, exact: true });
}

export function button(within, name) {
  return within.getByRole("button", { name, exact: true });
}

/** Opens a view of the job, and returns its card. */
export async function openTab(page, name) {
  await page.getByRole("link", { name, exact: true }).click();
  await card(page, name).waitFor();
  return card(page, name);
}

/** Waits until one of the figures below the job's name has this value. */
export function fact(page, name, value) {
  return shows(page.locator(".facts > div"), new RegExp(`^${name}${value}$`));
}

/** Waits until the chart has pixels in the colour of its first series, which its axes do not have. */
export async function isDrawn(page, title) {
  const chart = await card(page, title).getByRole("img").elementHandle();
  await page.waitForFunction((frame) => {
    const canvas = frame.querySelector("canvas");
    if (!canvas?.width) return false;
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((red, at) => at % 4 === 0 && data[at + 3] > 100 && data[at + 2] - red > 100);
  }, chart);
}
