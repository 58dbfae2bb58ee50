// The official SDK's side of each benchmark: node official.mjs MODE COUNT [plain]. ours.lua does the same work.
import { createRequire } from "node:module";
const tools = createRequire(new URL("../tools/", import.meta.url));
const sdk = await import(tools.resolve("@anthropic-ai/claude-agent-sdk"));

const [mode, count, plain] = [process.argv[2], Number(process.argv[3]), process.argv[4]];
const options = {
  pathToClaudeCodeExecutable: process.env.LUAGENT_CLI,
  settingSources: [],
  systemPrompt: { type: "preset", preset: "claude_code" },
  ...(plain && { tools: [], systemPrompt: "Answer.", persistSession: false }),
};
const now = () => performance.now() / 1000;

async function finish(stream) {
  let read = 0;
  for await (const message of stream) {
    if (message.type === "stream_event") read += message.event.delta?.text?.length ?? 0;
    if (message.type === "assistant") read += message.message.content[0].text?.length ?? 0;
    if (message.type === "result" && message.is_error) throw new Error(message.result);
    if (message.type === "result" && mode === "warm") return now();
  }
  return read;
}

const modes = {
  start: () => ({}),
  query: async () => ({ read: await finish(sdk.query({ prompt: "go", options })) }),
  async batch() {
    let taken = 0;
    const work = async () => {
      while (taken++ < count) await finish(sdk.query({ prompt: "go", options }));
    };
    await Promise.all([work(), work()]);
    return {};
  },
  async warm() {
    const samples = [];
    for (let i = 0; i < count; i++) {
      const ready = await sdk.startup({ options });
      await new Promise((resolve) => setTimeout(resolve, 500));
      const started = now();
      samples.push((await finish(ready.query("go"))) - started);
    }
    return { samples };
  },
  async callbacks() {
    const { z } = await import(tools.resolve("zod"));
    let calls = 0;
    const add = sdk.tool("add", "Add", { a: z.number(), b: z.number() }, async ({ a, b }) => {
      calls++;
      return { content: [{ type: "text", text: String(a + b) }] };
    });
    const hook = async (event) => {
      calls++;
      return event.tool_input.command ? { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "allow" } } : {};
    };
    options.hooks = { PreToolUse: [{ hooks: [hook] }] };
    options.canUseTool = async (_, input) => (calls++, { behavior: "allow", updatedInput: input });
    options.mcpServers = { u: sdk.createSdkMcpServer({ name: "u", tools: [add] }) };
    await finish(sdk.query({ prompt: "go", options }));
    return { calls };
  },
  async list() {
    const started = now();
    const listed = (await sdk.listSessions()).length;
    return { listed, samples: [now() - started] };
  },
};

const report = await modes[mode]();
const { userCPUTime, maxRSS } = process.resourceUsage();
console.log(JSON.stringify({ ...report, cpu: userCPUTime / 1e6, mb: maxRSS / 1024 }));
