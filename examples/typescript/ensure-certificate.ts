// Ensures that the certificate `web` has the specified SANs, using generated types.
//
//   npm install && npm run generate && npm run check
//   node ensure-certificate.ts web.internal [--dry-run]
//
// If a private CA issued the server's TLS certificate, set NODE_EXTRA_CA_CERTS.
// TypeScript is pinned to version 5, which openapi-typescript requires.
import { parseArgs } from "node:util";
import createClient from "openapi-fetch";
import type { paths } from "./steadycert.js";

const { values, positionals } = parseArgs({ options: { "dry-run": { type: "boolean" } }, allowPositionals: true });

const client = createClient<paths>({
  baseUrl: process.env.STEADYCERT_URL,
  headers: { Authorization: `Bearer ${process.env.STEADYCERT_TOKEN}` },
});
const { data, error } = await client.PUT("/v1/x509/certificates/{name}", {
  params: { path: { name: "web" }, query: { dry_run: values["dry-run"] } },
  body: { spec: { sans: positionals, lifetime: "30d" } },
});

if (error) {
  console.error(error.code);
  console.error(error.errors.map(({ field, message }) => `${field}: ${message}`).join("\n") || error.detail);
  process.exit(1);
}
console.log(data.action, ...data.reasons);
for (const { field, before, after } of data.diff) {
  console.log(`${field}: ${JSON.stringify(before)} -> ${JSON.stringify(after)}`);
}
// `status` is absent in a dry run for a certificate that does not exist yet.
if (data.status) {
  console.log(`serial ${data.status.serial}, due ${data.status.renew_at}`);
}
