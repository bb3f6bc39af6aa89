// The cases of standard-v1.json, chosen from those of verify.json. SPDX-License-Identifier: 0BSD
import { cases as all } from "./verify.mjs";

const chosen = {
  standard: `valid utf8-body body-changed wrong-secret signature-first-byte signature-last-byte signature-two-bytes
    signature-truncated signature-extended signature-empty signature-missing empty-key rotation-new-first
    rotation-new-second timestamp-changed timestamp-missing timestamp-nan a-year-old a-year-ahead`,
  timestamp: `270-seconds-old 270-seconds-ahead 330-seconds-old 330-seconds-ahead zero milliseconds wraps-32-bits
    400-digits age-overflows`,
  body: `final-newline crlf-and-spaces decomposed-unicode format-characters 20-kib newline-added json-respaced
    unicode-normalised leading-whitespace`,
  id: `changed case-changed missing uuid`,
  list: `three-middle-matches none-matches other-label-first short-entry-first not-base64-first no-comma-first
    unknown-label-alone label-v1a no-label case-swapped not-base64 header-empty wrong-after-nul
    non-ascii non-ascii-47-characters text-before text-after`,
  headers: `none`,
  key: `24-bytes 64-bytes nul-and-high-bytes decodes-to-nothing signed-with-empty-key signed-with-text
    signed-with-part-before-nul signed-with-first-32-bytes starts-like-prefix`,
};

export const cases = Object.entries(chosen).flatMap(([group, names]) => names.split(/\s+/).map((name) => {
  const found = all.find((c) => c.name === `${group}/${name}`);
  if (!found) throw new Error(`verify.json has no case ${group}/${name}`);
  return found;
}));
