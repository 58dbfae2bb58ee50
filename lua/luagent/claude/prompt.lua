--- Checks a prompt, and turns it into the user message that is sent to the CLI.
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
local function might_expand(text)
  local has_mention = text:find("@", 1, true) ~= nil
  return has_mention or text:find "^[%s\128-\255]*[/!#]" ~= nil
end

--- Whether the CLI might expand any text of a prompt that has been checked.
---@param prompt luagent.Prompt
---@return boolean
local function has_expandable_text(prompt)
  if type(prompt) == "string" then return might_expand(prompt) end
  for _, block in ipairs(prompt) do
    if type(block) == "string" then
      if might_expand(block) then return true end
    elseif block.type == "text" and might_expand(block.text) then
      return true
    end
  end
  return false
end

--- One item of a prompt as a content block, with its text made valid UTF-8.
---@param block any
---@return table
local function to_block(block)
  if type(block) == "string" then block = { type = "text", text = block } end
  if type(block) ~= "table" or type(block.type) ~= "string" then
    errors.raise("options", "each block of a prompt needs a type")
  end
  if block.type ~= "text" then return block end
  typecheck.check(block.text, "string", "the text of a block")
  return tables.merge(block, { text = core.scrub(block.text) })
end

--- A prompt as a message's `content`. Raises `options` if it is empty, or cannot be sent as JSON.
---@param prompt luagent.Prompt
---@return string|table[]
local function to_content(prompt)
  if type(prompt) == "string" then
    local text = core.scrub(prompt)
    if not text:find "%S" then errors.raise("options", "the prompt is empty") end
    return text
  end
  local blocks = tables.map(prompt, to_block)
  if #blocks == 0 then errors.raise("options", "the prompt is empty") end
  local ok, problem = pcall(json.encode, blocks)
  if not ok then errors.raise("options", "the prompt: %s", problem) end
  return blocks
end

--- The user message that carries a prompt to the CLI.
---@param prompt luagent.Prompt
---@param verbatim? boolean The `verbatim_prompts` option: the CLI must expand no command and no @path.
---@return table
function M.frame(prompt, verbatim)
  typecheck.check(prompt, "string|any[]", "the prompt")
  local content = to_content(prompt)
  local frame = {
    type = "user",
    uuid = core.uuid(),
    message = { role = "user", content = content },
    parent_tool_use_id = json.null,
  }
  -- `client_composed` stops expansion. It also drops the context that the CLI adds to a turn, so it is set only where
  -- it is needed.
  if verbatim and has_expandable_text(prompt) then frame.client_composed = true end
  return frame
end

--- Reads the arguments of `query` and `run`, which are (prompt, options) or { prompt = ..., options = ... }.
---@param prompt any
---@param options any
---@return luagent.Prompt prompt
---@return any options
function M.arguments(prompt, options)
  if type(prompt) ~= "table" or prompt.prompt == nil then return prompt, options end
  typecheck.settings(prompt, { prompt = "any", options = "table?" }, "the query")
  if prompt.options and options then errors.raise("options", "the options are given twice") end
  return prompt.prompt, prompt.options or options
end

return M
