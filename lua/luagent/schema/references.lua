--- Resolves $ref inside one schema document: by pointer, by $id and by $anchor.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"

---@class luagent.SchemaIndex
---@field bases table<table, string> The base URI of each schema object.
---@field named table<string, table>
local Index = {}
Index.__index = Index

---@param base string
---@param reference string
---@return string uri, string fragment
local function resolve(base, reference)
  local path, fragment = reference:match "^([^#]*)#?(.*)$"
  if path == "" then return base, fragment end
  if path:find "^%a[%w+.-]*:" then return path, fragment end
  local root = base:match "^%a[%w+.-]*://[^/]*" or ""
  if path:sub(1, 1) ~= "/" then path = base:sub(#root + 1):gsub("[^/]*$", "") .. path end
  repeat
    local before = path
    path = path:gsub("/%./", "/"):gsub("/[^/]+/%.%./", "/", 1)
  until path == before
  return root .. path, fragment
end

---@param schema table
---@param parent? table
function Index:add(schema, parent)
  local base = parent and self.bases[parent] or "luagent://schema/root"
  local id, anchor = schema["$id"], schema["$anchor"]
  if type(id) == "string" and id:sub(1, 1) == "#" then
    anchor = id:sub(2)
  elseif type(id) == "string" or not parent then
    base = resolve(base, type(id) == "string" and id or "")
    self.named[base] = schema
  end
  self.bases[schema] = base
  if type(anchor) == "string" then self.named[base .. "#" .. anchor] = schema end
end

--- The schema that the $ref of `schema` points to.
---@param schema table
---@return table|boolean
function Index:follow(schema)
  local uri, fragment = resolve(self.bases[schema], schema["$ref"])
  fragment = fragment:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  local target = self.named[fragment:find "^[^/]" and uri .. "#" .. fragment or uri] ---@type any
  for step in fragment:gmatch "/([^/]*)" do
    if type(target) ~= "table" then break end
    step = step:gsub("~1", "/"):gsub("~0", "~")
    target = target[json.type(target) == "array" and (tonumber(step) or -1) + 1 or step]
  end
  if type(target) ~= "boolean" and not self.bases[target] then
    errors.raise("options", "$ref %s is not supported: it points to no schema in this document", schema["$ref"])
  end
  return target
end

---@return luagent.SchemaIndex
return function() return setmetatable({ bases = {}, named = {} }, Index) end
