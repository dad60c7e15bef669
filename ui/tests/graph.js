// A local job whose step `heavy` is its bottleneck. It takes no checkpoints.

import assert from "node:assert/strict";
import { button, card, counts, hasFocus, isDrawn, shows, showsMarkupAsText } from "./support.js";

export default async function ({ page }) {
  await page.waitForURL(/#\/jobs\/default\/test$/);
  const graph = card(page, "Graph");
  const [source, light, heavy, sink] = [/^numbers Source/, /^light Step/, /^heavy Step/, /^heavy Sink/].map((name) =>
    graph.getByRole("button", { name }),
  );
  await counts(graph.locator(".node"), 5);
  assert.equal(await graph.locator(".edge").count(), 4);
  const boxes = await Promise.all([source, light, heavy, sink].map((node) => node.boundingBox()));
  boxes.slice(1).forEach(({ x }, index) => assert(x > boxes[index].x + boxes[index].width, "rows flow to the right"));

  await shows(heavy, "Bottleneck: busy");
  await counts(graph.getByText("Bottleneck:"), 1);
  await shows(source, /[1-9][\d.]*K? rows\/s/);
  await isDrawn(page, "Throughput");
  await shows(card(page, "Checkpoints"), "This job takes no checkpoints");

  // The keyboard alone selects a step, and the link keeps it.
  for (const key of ["j", "ArrowRight", "j", "j", "k"]) await page.keyboard.press(key);
  await hasFocus(heavy);
  await page.keyboard.press("Enter");
  await shows(card(page, "Step heavy"), "md5(repeat(");
  await page.reload();
  await showsMarkupAsText(card(page, "Step heavy"));
  await page.keyboard.press("Escape");
  await card(page, "Step heavy").waitFor({ state: "detached" });

  await button(page, "Restart").click();
  await shows(page.getByRole("dialog"), "its state is lost");
  await button(page, "Cancel").click();

  // In a narrow window rows flow downwards, and nothing sticks out.
  await page.setViewportSize({ width: 390, height: 800 });
  await page.waitForFunction(() => {
    const [first, second] = [...document.querySelectorAll(".node")].map((node) => node.getBoundingClientRect());
    return second.top > first.bottom && document.documentElement.scrollWidth <= innerWidth;
  });
}
