// node mcp_oauth_client.mjs URL [DOCUMENT]: the official client connects by URL, and calls twice.
// It prints the consent page's address and each result, and waits for a line after each.

import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const [url, clientMetadataUrl] = process.argv.slice(2);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const redirectUrl = "http://127.0.0.1/callback";
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadataUrl,
  clientMetadata: { client_name: "Editor", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  redirectToAuthorization: (address) => console.log(address.href),
};
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = new Client({ name: "test", version: "1" });

const first = transport();
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
await first.finishAuth(new URL((await lines.next()).value).searchParams);
await client.connect(transport());
for (const expression of ["6 * 7", "6 * 8"]) {
  const result = await client.callTool({ name: "calculate", arguments: { expression } });
  console.log(result.content[0].text.replaceAll("\n", " "));
  await lines.next();
}
await client.close();
process.exit();
