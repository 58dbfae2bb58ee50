--- Replacing a tool's output. The CLI ignores a replacement that is not shaped like the tool's own output,
--- and the model then gets the original, so every replacement is given that shape.
local json = require "luagent.base.json"

local M = {}

-- Members whose text is one of a few fixed words, not content.
local structural = { type = true, mode = true, status = true, media_type = true, mimeType = true }

-- Where the text that the model reads is, in the output of the tools that have one such place.
local main_text = { "stdout", "content", "result", "text", "output" }

---@param value any
---@param text string
---@return any
local function blank(value, text)
  if type(value) == "string" then return value == "" and "" or text end
  if type(value) ~= "table" then return value end
  if json.type(value) == "array" then return json.array() end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    copy[key] = structural[key] and type(member) == "string" and member or blank(member, text)
  end
  return copy
end

--- An output of the same shape that holds nothing of the original, only `text`.
---@param tool_name string
---@param original any
---@param text string
---@return any
function M.as_text(tool_name, original, text)
  if tool_name:find "^mcp__" or type(original) ~= "table" then return text end
  if tool_name == "Read" then
    local lines = select(2, text:gsub("\n", "")) + 1
    local path = original.file and original.file.filePath or ""
    return {
      type = "text",
      file = { filePath = path, content = text, numLines = lines, startLine = 1, totalLines = lines },
    }
  end
  local output = blank(original, "")
  if type(output.isImage) == "boolean" then output.isImage = false end
  for _, key in ipairs(main_text) do
    if type(output[key]) == "string" then
      output[key] = text
      return output
    end
  end
  if type(output.content) == "table" then
    output.content = { { type = "text", text = text } }
  elseif output.filenames then
    output.filenames, output.numFiles = { text }, 1
  else
    output = blank(original, text)
  end
  return output
end

--- Raises unless `replacement` has all that `original` has, with the same types.
---@param original any
---@param replacement any
---@param path string
local function check_shape(original, replacement, path)
  local wanted, given = json.type(original), json.type(replacement)
  if wanted == "array" and json.is_list(replacement) then return json.array(replacement) end
  if wanted ~= given then
    error(("the replaced output needs %s as %s, like event.tool_response"):format(path, wanted), 0)
  end
  if wanted ~= "object" then return end
  for name in pairs(json.nulls(original) or {}) do
    if replacement[name] == nil then replacement[name] = json.null end
  end
  for name, member in pairs(original) do
    check_shape(member, replacement[name], path .. "." .. name)
    if structural[name] and replacement[name] ~= member then
      error(("the replaced output must keep %s.%s"):format(path, name), 0)
    end
  end
end

--- What a hook gave to `replace_output`, in the tool's shape.
---@param tool_name string
---@param original any
---@param replacement any
---@return any
function M.fit(tool_name, original, replacement)
  if type(replacement) == "string" then return M.as_text(tool_name, original, replacement) end
  replacement = json.copy(replacement)
  if not tool_name:find "^mcp__" then check_shape(original, replacement, "$") end
  return replacement
end

return M
