--- A request to the Messages API, read for a scripted model.
local blocks = require("luagent.kit.mock.refusals").blocks
local json = require "luagent.base.json"
local probe = require "luagent.claude.probe"

--- What the CLI asked a scripted model.
---@class luagent.MockRequest
---@field kind "main"|"subagent"|"title"|"compact"|"check"|"probe"|"count_tokens"|"other" Who asks, or for what.
---@field prompt string The latest text that the user wrote.
---@field tool_results { id: string, text: string, is_error: boolean }[] Those that came since the model last spoke.
---@field step integer 1 for the first call since that prompt, 2 after the first tool results, and so on.
---@field system string The text of the system prompt.
---@field tools table<string, table> The tools on offer, by name.
---@field model string The model that was asked for.
---@field session_id? string The conversation that it belongs to.
---@field agent_id? string The subagent that asks, if one does.
---@field body table The decoded body.
---@field raw string The body as it was sent.
---@field headers table<string, string> With names in lower case.
---@field refusal? string Why the API would refuse it. Then it got a 400, and no reply of the script's.

---@param content any
---@return string
local function text_of(content)
  local texts = {}
  for _, block in ipairs(blocks(content)) do
    if block.text ~= nil then table.insert(texts, block.text) end
  end
  return table.concat(texts, "\n")
end

--- The CLI does not label its own requests, so they are recognised by their wording.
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

--- Notes the prompt and the tool results of a user message, without the reminders that the CLI adds.
---@param request luagent.MockRequest
---@param message table
local function read_user_message(request, message)
  for _, block in ipairs(blocks(message.content)) do
    if block.type == "tool_result" then
      local text = text_of(block.content):gsub("\n+<system%-reminder>.*</system%-reminder>%s*$", "")
      table.insert(request.tool_results, { id = block.tool_use_id, text = text, is_error = block.is_error == true })
    elseif block.type == "text" and not block.text:find "^<system%-reminder>" then
      request.prompt = block.text
      request.step = 1
    end
  end
end

---@param incoming table A request, from the HTTP server.
---@return luagent.MockRequest
return function(incoming)
  local body = json.decode(incoming.body)
  local headers = {}
  for name, value in pairs(incoming.headers) do
    headers[name:lower()] = value
  end
  ---@type any
  local request = {
    body = body,
    raw = incoming.body,
    headers = headers,
    model = body.model,
    system = text_of(body.system),
    session_id = headers["x-claude-code-session-id"],
    agent_id = headers["x-claude-code-agent-id"],
    prompt = "",
    step = 1,
    tools = {},
    tool_results = {},
  }
  for _, tool in ipairs(body.tools or {}) do
    request.tools[tool.name] = tool
  end
  for _, message in ipairs(body.messages or {}) do
    if message.role == "assistant" then
      request.step = request.step + 1
      request.tool_results = {}
    elseif message.role == "user" then
      read_user_message(request, message)
    end
  end
  request.kind = kind_of(request, incoming.path)
  return request
end
