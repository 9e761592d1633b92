// node mcp_client.mjs URL AUTHORIZATION MODE: prints what the official client makes of the server.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, Authorization, mode] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization } } }));

let progress = false;
const { tools } = await client.listTools();
const read = await client.callTool({ name: "orders", arguments: {} });
const write = await client.callTool({ name: "tag", arguments: { name: "red" } }, { onprogress: () => (progress = true) });
const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools: tools.length, read: read.structuredContent, write: write._meta["envoy/call"].status, progress }));
await client.close();
