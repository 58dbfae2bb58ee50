// Calls a stdio MCP server with the official client, in one revision: node mcp_revisions.mjs REVISION COMMAND ARG...
import { createRequire } from "node:module";
const require = createRequire(new URL("../../tools/", import.meta.url));
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const [revision, command, ...args] = process.argv.slice(2);
const options = revision >= "2026" ? { versionNegotiation: { mode: { pin: revision } } } : { supportedProtocolVersions: [revision] };
const client = new Client({ name: "spec", version: "1" }, options);
await client.connect(new StdioClientTransport({ command, args }));
const report = {
  revision: client.getNegotiatedProtocolVersion(),
  server: client.getServerVersion().name,
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  sum: (await client.callTool({ name: "add", arguments: { a: 2, b: 3 } })).content[0].text,
  resources: (await client.listResources()).resources.length,
  resource: (await client.readResource({ uri: "note://a" })).contents[0].text,
};
await client.close();
console.log(JSON.stringify(report));
