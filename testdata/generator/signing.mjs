// Keys and signatures from the specifications alone. Everything is derived from
// names, so each run writes the same files. SPDX-License-Identifier: 0BSD
import { createHash, createHmac, createPrivateKey, createPublicKey, sign } from "node:crypto";

export const NOW = 1790000000;
export const ID = "msg_2xK9vTq4LmN8pR3sW7yZ1bC5dFg";
export const BODY = '{"type":"invoice.paid","data":{"amount":4200}}';

export const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
export const base64 = (data) => bytes(data).toString("base64");
export const hmac = (key, data) => createHmac("sha256", key).update(data).digest();
export const derive = (name, length = 32) => createHash("shake256", { outputLength: length }).update(name).digest();

// A key is { text, mode, key }: `key` is the HMAC key or the Ed25519 public key.
export const encoded = (key) => ({ text: "whsec_" + base64(key), mode: "encoded", key });
export const raw = (text) => ({ text, mode: "raw", key: bytes(text) });
export const shared = (name, length) => encoded(derive(name, length));

export function pair(name) {
  const seed = derive(name);
  const pkcs8 = bytes(Buffer.from("302e020100300506032b657004220420", "hex"), seed);
  const handle = createPrivateKey({ key: pkcs8, format: "der", type: "pkcs8" });
  const key = Buffer.from(createPublicKey(handle).export({ format: "jwk" }).x, "base64url");
  const half = (text) => ({ text, mode: "encoded", key, handle, seed });
  return { private: half("whsk_" + base64(seed)), long: half("whsk_" + base64(bytes(seed, key))), public: half("whpk_" + base64(key)) };
}

export const KEY = shared("current 40"); // it and its signature of the usual message both encode with + and /
export const OLD = shared("old");
export const RAW = raw("whsec_" + derive("raw", 16).toString("hex"));
export const RAW_OLD = raw("an older raw secret, long enough");
export const PAIR = pair("ed25519");
export const ENDPOINT = "ep_8Hq2Lx";

const standard = (name) => ({
  id: `${name}-id`, timestamp: `${name}-timestamp`, signature: `${name}-signature`,
  label: "v1,", join: " ", encoding: "base64", prefix: (id, ts) => `${id}.${ts}.`,
});
export const SCHEMES = {
  standard: standard("webhook"),
  svix: standard("svix"),
  surfais: { raw: true, id: "X-Surfais-Event-Id", timestamp: "X-Surfais-Timestamp", signature: "X-Surfais-Signature", label: "v1=", encoding: "hex", prefix: (_, ts) => `${ts}.` },
  stripe: { raw: true, inline: "t=", signature: "Stripe-Signature", label: "v1=", join: ",", encoding: "hex", prefix: (_, ts) => `${ts}.` },
  paddle: { raw: true, inline: "ts=", signature: "Paddle-Signature", label: "h1=", join: ";", encoding: "hex", prefix: (_, ts) => `${ts}:` },
  slack: { raw: true, timestamp: "X-Slack-Request-Timestamp", signature: "X-Slack-Signature", label: "v0=", encoding: "hex", prefix: (_, ts) => `v0:${ts}:` },
  github: { raw: true, signature: "X-Hub-Signature-256", label: "sha256=", encoding: "hex", prefix: () => "" },
  shopify: { raw: true, signature: "X-Shopify-Hmac-Sha256", label: "", encoding: "base64", prefix: () => "" },
};

// A message is { scheme, id, ts, body, endpoint?, v1a? }.
export function message(fields) {
  return { scheme: "standard", id: ID, ts: NOW, body: BODY, ...fields };
}

export const defaultKey = (m) => (m.endpoint !== undefined || m.v1a ? PAIR.public : SCHEMES[m.scheme].raw ? RAW : KEY);

// For v2a these are the bytes that SHA-256 takes.
export function signedBytes(m, key) {
  const endpoint = key.handle && m.endpoint !== undefined ? m.endpoint + "." : "";
  return bytes(endpoint, SCHEMES[m.scheme].prefix(m.id, m.ts), m.body);
}

// The entries that one key contributes.
export function entries(m, key) {
  const { label, encoding } = SCHEMES[m.scheme];
  if (!key.handle) return [label + hmac(key.key, signedBytes(m, key)).toString(encoding)];
  const list = [];
  if (m.endpoint !== undefined) list.push("v2a," + base64(sign(null, createHash("sha256").update(signedBytes(m, key)).digest(), key.handle)));
  if (m.v1a) list.push("v1a," + base64(sign(null, signedBytes({ ...m, endpoint: undefined }, key), key.handle)));
  return list;
}

export function headers(m, list) {
  const s = SCHEMES[m.scheme];
  const value = [...(s.inline ? [s.inline + m.ts] : []), ...list].join(s.join);
  return [[s.id, m.id], [s.timestamp, String(m.ts)], [s.signature, value]].filter(([name]) => name);
}

export const answer = (key, challenge, endpoint) =>
  key.handle
    ? "v2a," + base64(hmac(hmac(bytes(key.key, ".", endpoint), "wev-v1"), challenge))
    : "v1," + base64(hmac(hmac(key.key, "wev-v1"), challenge));
