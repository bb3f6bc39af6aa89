// The fields that the files share. SPDX-License-Identifier: 0BSD
import { isUtf8 } from "node:buffer";
import { SCHEMES, bytes } from "./signing.mjs";

export const REQUIRED = "required";
export const RECOMMENDED = "recommended";

export const secretFields = ({ text, mode, expires }) => ({ text, mode, expires });

function isJSON(body) {
  try {
    JSON.parse(body.toString());
    return isUtf8(body);
  } catch {
    return false;
  }
}

const isJSONObject = (body) => isJSON(body) && body.toString().trimStart().startsWith("{");

const usualNames = Object.values(SCHEMES).flatMap((s) => [s.id, s.timestamp, s.signature]).filter(Boolean);
const isRecased = (name) => usualNames.some((usual) => usual !== name && usual.toLowerCase() === name.toLowerCase());

// The abilities that a case needs beyond one whsec_ secret, v1 and a JSON body.
export function requires({ secrets, endpoint, v1a, body, lines = [], result }, extra = []) {
  const names = lines.map(([name]) => name.toLowerCase());
  // A library that cannot take a signature which is not ASCII refuses it, as such a case asks.
  const mustTake = lines.filter(([name]) => result === "valid" || !/-signature/i.test(name));
  // A verifier that returns the parsed body may need an object, but only in a request that it accepts.
  const parses = result === "valid" ? isJSONObject : isJSON;
  const needs = {
    raw_key: secrets.some((s) => s.mode === "raw"),
    several_secrets: secrets.length > 1,
    key_expiry: secrets.some((s) => s.expires !== undefined),
    v2a: endpoint !== undefined,
    v1a,
    non_json_body: body !== undefined && !parses(bytes(body)),
    binary_body: body !== undefined && !isUtf8(bytes(body)),
    header_case: lines.some(([name]) => isRecased(name)),
    repeated_headers: new Set(names).size < names.length,
    non_ascii_header: mustTake.some(([, value]) => /[^\t -~]/.test(value)),
  };
  return [...Object.keys(needs).filter((name) => needs[name]), ...extra];
}
