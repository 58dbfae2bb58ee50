--- A prompt as the message that the CLI is sent.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

--- Text, or a list of content blocks, in which a string stands for a text block.
---@alias luagent.Prompt string|(string|table)[]

--- Whether the CLI might take some of the text for a command or for the name of a file.
---@param text string
---@return boolean
local function expandable(text) return text:find("@", 1, true) ~= nil or text:find "^[%s\128-\255]*[/!#]" ~= nil end

---@param prompt luagent.Prompt
---@param verbatim? boolean
---@return table
function M.frame(prompt, verbatim)
  typecheck.check(prompt, "string|any[]", "the prompt")
  local risky = false
  local function checked(text)
    typecheck.check(text, "string", "the text of a block")
    risky = risky or expandable(text)
    return core.scrub(text)
  end
  local content = type(prompt) == "string" and checked(prompt)
    or tables.map(prompt --[[@as table]], function(block)
      if type(block) == "string" then block = { type = "text", text = block } end
      if type(block) ~= "table" or type(block.type) ~= "string" then
        errors.raise("options", "each block of a prompt needs a type")
      end
      return block.type == "text" and tables.merge(block, { text = checked(block.text) }) or block
    end)
  if #content == 0 or type(content) == "string" and not content:find "%S" then
    errors.raise("options", "the prompt is empty")
  end
  local ok, problem = pcall(json.encode, type(content) == "table" and content)
  if not ok then errors.raise("options", "the prompt: %s", problem) end
  return {
    type = "user",
    uuid = core.uuid(),
    message = { role = "user", content = content },
    parent_tool_use_id = json.null,
    -- The mark also drops the context that the CLI adds to a turn, so it goes only where it is needed.
    client_composed = verbatim and risky or nil,
  }
end

--- The two ways to call `query` and `run`: (prompt, options), or { prompt = ..., options = ... }.
---@param prompt any
---@param options any
---@return luagent.Prompt, any
function M.arguments(prompt, options)
  if type(prompt) ~= "table" or prompt.prompt == nil then return prompt, options end
  typecheck.settings(prompt, { prompt = "any", options = "table?" }, "the query")
  if prompt.options and options then errors.raise("options", "the options are given twice") end
  return prompt.prompt, prompt.options or options
end

return M
