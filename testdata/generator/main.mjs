// Writes the four vector files, one case a line: node testdata/generator/main.mjs
// SPDX-License-Identifier: 0BSD
import { writeFileSync } from "node:fs";

for (const file of ["verify", "sign", "secrets", "challenge"]) {
  const { cases } = await import(`./${file}.mjs`);
  if (new Set(cases.map((c) => c.name)).size !== cases.length) throw new Error(`${file}: a name is used twice`);
  // ASCII only, so that no editor or default encoding can change a case.
  const lines = cases.map((c) => JSON.stringify(c).replace(/[^ -~]/g, (unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")));
  writeFileSync(new URL(`../${file}.json`, import.meta.url), `{"format": 1, "cases": [\n${lines.join(",\n")}\n]}\n`);
  console.log(`${file}.json: ${cases.length} cases`);
}
