--- A request to the Messages API, read for a scripted model.
local blocks = require("luagent.kit.mock.refusals").blocks
local json = require "luagent.base.json"
local probe = require "luagent.claude.probe"
local tables = require "luagent.base.tables"

---@class luagent.MockRequest
---@field kind "main"|"subagent"|"title"|"compact"|"check"|"probe"|"count_tokens"|"other"
---@field prompt string The latest text that the user wrote.
---@field tool_results { id: string, text: string, is_error: boolean }[] Those that came since the model last spoke.
---@field step integer 1 for the first call since that prompt, 2 after the first tool results, and so on.
---@field system string
---@field tools table<string, table> The tools on offer, by name.
---@field model string
---@field session_id? string
---@field agent_id? string
---@field body table
---@field raw string The body as it was sent.
---@field headers table<string, string> With names in lower case.
---@field refusal? string Why the API would refuse it. Then it got a 400, and no reply of the script's.

---@param content any
---@return string
local function text_of(content)
  return table.concat(tables.map(blocks(content), function(block) return block.text end), "\n")
end

---@param request luagent.MockRequest
---@param path string
---@return string
local function kind_of(request, path)
  if path:find "/count_tokens$" then return "count_tokens" end
  if request.body.max_tokens == 1 then return "check" end
  if request.prompt == probe.PROMPT then return "probe" end
  if request.system:find("You are naming a coding session", 1, true) then return "title" end
  if request.prompt:find "^CRITICAL: Respond with TEXT ONLY" then return "compact" end
  if request.prompt:find "^%s*Web page content:" or request.prompt:find "^%[SUGGESTION MODE" then return "other" end
  return request.agent_id and "subagent" or "main"
end

---@param exchange table From the HTTP server.
---@return luagent.MockRequest
return function(exchange)
  local body, headers = json.decode(exchange.body), {}
  for name, value in pairs(exchange.headers) do
    headers[name:lower()] = value
  end
  ---@type any
  local request =
    { body = body, raw = exchange.body, headers = headers, model = body.model, system = text_of(body.system) }
  request.session_id, request.agent_id = headers["x-claude-code-session-id"], headers["x-claude-code-agent-id"]
  request.prompt, request.step, request.tools, request.tool_results = "", 1, {}, {}
  for _, tool in ipairs(body.tools or {}) do
    request.tools[tool.name] = tool
  end
  for _, message in ipairs(body.messages or {}) do
    if message.role == "assistant" then
      request.step, request.tool_results = request.step + 1, {}
    end
    for _, block in ipairs(message.role == "user" and blocks(message.content) or {}) do
      if block.type == "tool_result" then
        local text = text_of(block.content):gsub("\n+<system%-reminder>.*</system%-reminder>%s*$", "")
        table.insert(request.tool_results, { id = block.tool_use_id, text = text, is_error = block.is_error == true })
      elseif block.type == "text" and not block.text:find "^<system%-reminder>" then
        request.prompt, request.step = block.text, 1
      end
    end
  end
  request.kind = kind_of(request, exchange.path)
  return request
end
