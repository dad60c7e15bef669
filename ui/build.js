// Bundles the page into the three files that the binary embeds. With `--check`, it compares them instead.

import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

process.chdir(import.meta.dirname);
const assets = "../src/cli/ui/assets";
const libraries = ["preact", "@dagrejs/dagre", "@dagrejs/graphlib", "uplot"];
const notices = libraries.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8").trim()}`);
const generated = "Generated from ui/ by `npm run build`.";

const { outputFiles } = await build({
  entryPoints: { app: "src/main.tsx", index: "src/index.html" },
  loader: { ".html": "copy" },
  outdir: assets,
  bundle: true,
  minify: true,
  lineLimit: 500,
  target: "es2022",
  legalComments: "none",
  banner: {
    js: `/*! ${generated} It holds these libraries:\n\n${notices.join("\n\n\n").replaceAll("\r", "")}\n*/`,
    css: `/*! ${generated} It holds the styles of uplot, whose licence is in app.js. */`,
  },
  write: false,
});

for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`src/cli/ui/assets/${basename(path)} differs from a fresh build. Run \`npm run build\` in ui/.`);
    process.exitCode = 1;
  }
}
