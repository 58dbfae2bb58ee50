// Drives a stdio MCP server with the official client: node mcp_client.mjs COMMAND ARG...
import { createRequire } from "node:module";
const require = createRequire(new URL("../../tools/", import.meta.url));
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "spec", version: "1" });
const errors = [];
client.onerror = (error) => errors.push(error.message);
await client.connect(new StdioClientTransport({ command: process.argv[2], args: process.argv.slice(3) }));
const progress = [];
const report = {
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  sum: await client.callTool({ name: "add", arguments: { a: 2, b: 3 } }, undefined, { onprogress: (p) => progress.push(p.progress) }),
  invalid: await client.callTool({ name: "add", arguments: { a: "x" } }),
  resource: (await client.readResource({ uri: "note://a" })).contents[0].text,
  progress,
  errors,
};
await client.close();
console.log(JSON.stringify(report));
