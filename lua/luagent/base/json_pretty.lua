--- JSON for people to read and edit.
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

--- Indents by two spaces. Members keep the order that they have in `like`, an earlier text of the same value.
---@param value any
---@param like? string
---@return string
return function(value, like)
  local out, text = {}, like or ""
  local function write(item, indent, from)
    local kind = json.type(item)
    local members = kind == "object" and tables.merge(item, json.nulls(item)) or item
    if type(item) ~= "table" or next(members) == nil then return table.insert(out, json.encode(item)) end
    local keys, place = {}, {}
    for key in pairs(members) do
      keys[#keys + 1], place[key] =
        key,
        kind == "array" and key
          or select(2, text:find(json.encode(key):gsub("%p", "%%%0") .. "%s*:", from))
          or #text + 1
    end
    table.sort(keys, function(a, b) return place[a] < place[b] or place[a] == place[b] and a < b end)
    for i, key in ipairs(keys) do
      table.insert(
        out,
        (i > 1 and "," or kind == "array" and "[" or "{")
          .. "\n  "
          .. indent
          .. (kind == "object" and json.encode(key) .. ": " or "")
      )
      write(item[key], indent .. "  ", kind == "object" and place[key] or from)
    end
    table.insert(out, "\n" .. indent .. (kind == "array" and "]" or "}"))
  end
  json.encode(value) -- refuses what is not JSON
  write(value, "", 1)
  return table.concat(out)
end
