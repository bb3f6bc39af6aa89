// Which cases are marked "security": those whose acceptance can let someone without the secret forge,
// alter or replay a message, or learn a key. The labels are model-labelled. SPDX-License-Identifier: 0BSD

// A case that must be refused is marked unless a pattern here says that accepting it does no such harm.
// A new case is therefore marked until someone decides otherwise.
const verify = [
  // The right signature, spelled another way or made with another reading of the same secret.
  /\/(upper-case-hex|key-decoded|encoded-secret|signature-s-plus-order|signature-extended)$/,
  /^list\/(no-label|label-v1a|text-before|text-after)$/,
  /^list\/(hex|upper-case-label|unpadded|spare-bits|url-safe|junk-after-comma|two-final-commas)$/,
  /^key\/signed-with-(base64-)?text$/,
  // A signed timestamp that is fresh, or nearly so, however it is spelled.
  /\/301-seconds-(old|ahead)$/,
  /^timestamp\/(milliseconds|13-digits-with-zeros|plus-sign|fraction|exponent|hexadecimal|underscores)$/,
  /^timestamp\/(arabic-digits|zeros-added|junk-added)$/,
  // Limits and policy, under a correct signature.
  /\/(21-signatures|21-entries|21-entries-folded|8193-bytes|11-secrets|21st-check|mixed-sets)$/,
  /^id\/(empty|257-bytes|dot-9-digits|dot-12-digits|starts-with-dot)$/,
  /^(key\/15-bytes|challenge\/signed|v1a\/v2a-not-chosen|v1a\/no-label-chosen)$/,
];
const harmless = {
  verify,
  "standard-v1": verify,
  sign: [/^id\/(257-bytes|empty|space|non-ascii)$/],
  secrets: [
    /^length\//,
    /^refused\/(doubled-prefix|unknown-prefix|url-safe-without-prefix|bad-character|line-break-inside)$/,
    /^refused\/(cut-off|extra-padding|one-quote|two-secrets)$/,
    /^ed25519\/(public|private)-\d+-bytes$/,
    /^raw\/(newline|leading-space)$/,
  ],
  challenge: [/^answer\//, /^check\/(challenge-decoded|no-label|other-label)$/],
};

export function markSecurity(file, { name, comment, level, ...rest }) {
  const hole = rest.result !== "valid" && !harmless[file].some((pattern) => pattern.test(name));
  return { name, comment, level, security: hole || undefined, ...rest };
}
