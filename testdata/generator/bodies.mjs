// Bodies that a careless signer or verifier changes before it hashes them. SPDX-License-Identifier: 0BSD
import { BODY } from "./signing.mjs";

export const UTF8_BODY = '{"name":"Zoë 日本 🙂"}';

// Each is [name, body, comment], and is signed as it is.
export const FRAGILE = [
  ["final-newline", BODY + "\n", "A final newline is part of the body."],
  ["leading-whitespace", " \t" + BODY, "Whitespace before the JSON is part of the body."],
  ["crlf-and-spaces", '{\r\n  "b" : 1.0,\r\n  "a" : "\\u00e9\\/"\r\n}', "Parsing and writing the JSON again would change it, and so would converting its line ends."],
  ["decomposed-unicode", '{"name":"Zoe\u0308"}', "Unicode normalisation would change the bytes."],
];

// Each is [name, the body received, the body signed, comment].
export const ALTERED = [
  ["newline-added", BODY + "\n", BODY, "A verifier that trims accepts it."],
  ["json-respaced", BODY.replaceAll(":", ": "), BODY, "A verifier that parses and writes the JSON again accepts it."],
  ["line-ends-changed", '{\r\n"a":1\r\n}', '{\n"a":1\n}', "A verifier that turns CRLF into LF accepts it."],
  ["unicode-normalised", '"e\u0301"', '"\u00e9"', "Equal as text, different as bytes."],
];
