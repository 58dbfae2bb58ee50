--- Replacing a tool's output. The CLI ignores a replacement that is not shaped like the tool's own output,
--- and the model then gets the original, so every replacement is given that shape.
local builtin = require "luagent.claude.tools"
local json = require "luagent.base.json"

local M = {}

-- The members whose text is one of a few fixed words, not content. A replacement keeps them.
local STRUCTURAL_KEYS = { type = true, mode = true, status = true, media_type = true, mimeType = true }

-- The members that hold the text which the model reads, in the output of the tools that have one such member.
local MAIN_TEXT_KEYS = { "stdout", "content", "result", "text", "output" }

--- A copy of a value without its content: each list is emptied, and each string that is not empty becomes `filler`.
---@param value any
---@param filler string
---@return any
local function blank(value, filler)
  if value == "" then return "" end
  if type(value) == "string" then return filler end
  if type(value) ~= "table" then return value end
  if json.type(value) == "array" then return json.array() end

  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    if STRUCTURAL_KEYS[key] and type(member) == "string" then
      copy[key] = member
    else
      copy[key] = blank(member, filler)
    end
  end
  return copy
end

--- The output of Read for a text file that holds `text`, whatever kind of file was read.
---@param original table
---@param text string
---@return table
local function as_text_file(original, text)
  local _, newlines = text:gsub("\n", "")
  local lines = newlines + 1
  local path = original.file and original.file.filePath or ""
  return {
    type = "text",
    file = { filePath = path, content = text, numLines = lines, startLine = 1, totalLines = lines },
  }
end

--- An output of the same shape that holds nothing of the original, only `text`.
---@param tool_name string
---@param original any
---@param text string
---@return any
function M.as_text(tool_name, original, text)
  if builtin.is_mcp(tool_name) or type(original) ~= "table" then return text end
  if tool_name == builtin.READ then return as_text_file(original, text) end

  local output = blank(original, "")
  if type(output.isImage) == "boolean" then output.isImage = false end
  for _, key in ipairs(MAIN_TEXT_KEYS) do
    if type(output[key]) == "string" then
      output[key] = text
      return output
    end
  end
  if type(output.content) == "table" then
    output.content = { { type = "text", text = text } }
    return output
  end
  if output.filenames then
    output.filenames = { text }
    output.numFiles = 1
    return output
  end
  -- It is not known which member the model reads, so each string gets the text.
  return blank(original, text)
end

--- Raises unless `replacement` has all that `original` has, with the same types. What a Lua table cannot say is put
--- into `replacement`: which of its empty tables are lists, and which of its absent members are null.
---@param original any
---@param replacement any
---@param path string Where these values are in the output, for errors.
local function conform(original, replacement, path)
  local wanted = json.type(original)
  if wanted == "array" and json.is_list(replacement) then
    json.array(replacement) -- marks it in place
    return
  end
  if json.type(replacement) ~= wanted then
    error(("the replaced output needs %s as %s, like event.tool_response"):format(path, wanted), 0)
  end
  if wanted ~= "object" then return end

  for name in pairs(json.nulls(original) or {}) do
    if replacement[name] == nil then replacement[name] = json.null end
  end
  for name, member in pairs(original) do
    conform(member, replacement[name], path .. "." .. name)
    if STRUCTURAL_KEYS[name] and replacement[name] ~= member then
      error(("the replaced output must keep %s.%s"):format(path, name), 0)
    end
  end
end

--- What a hook gave to `replace_output`, in the tool's shape. Raises for a table that does not have that shape.
---@param tool_name string
---@param original any
---@param replacement any
---@return any
function M.fit(tool_name, original, replacement)
  if type(replacement) == "string" then return M.as_text(tool_name, original, replacement) end
  local copy = json.copy(replacement)
  if not builtin.is_mcp(tool_name) then conform(original, copy, "$") end
  return copy
end

return M
