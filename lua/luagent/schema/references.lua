--- Resolves $ref inside one schema document: by pointer, by $id and by $anchor.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"

local M = {}

-- The base URI of a document that has no $id.
local DEFAULT_BASE = "luagent://schema/root"

-- The pattern of a URI's scheme, such as "https:".
local SCHEME = "^%a[%w+.-]*:"

--- The schema objects of one document.
---@class luagent.SchemaIndex
---@field bases table<table, string> The base URI of each schema object.
---@field by_uri table<string, table> The root, and each schema that has an $id or an $anchor.
local Index = {}
Index.__index = Index

--- A path without its "." and ".." segments.
---@param path string
---@return string
local function remove_dot_segments(path)
  repeat
    local before = path
    path = path:gsub("/%./", "/")
    path = path:gsub("/[^/]+/%.%./", "/", 1)
  until path == before
  return path
end

--- Resolves a URI reference against a base URI.
---@param base string
---@param reference string
---@return string uri
---@return string fragment Without its "#".
local function resolve(base, reference)
  local path, fragment = reference:match "^([^#]*)#?(.*)$"
  if path == "" then return base, fragment end
  if path:find(SCHEME) then return path, fragment end

  local origin = base:match(SCHEME .. "//[^/]*") or ""
  if path:sub(1, 1) ~= "/" then
    local base_folder = base:sub(#origin + 1):gsub("[^/]*$", "")
    path = base_folder .. path
  end
  return origin .. remove_dot_segments(path), fragment
end

---@param text string
---@return string
local function percent_decode(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

--- Follows a JSON Pointer, such as "/$defs/node". It stops at the first value that is not a table.
---@param target any
---@param pointer string
---@return any
local function follow_pointer(target, pointer)
  for token in pointer:gmatch "/([^/]*)" do
    if type(target) ~= "table" then break end
    local key = token:gsub("~1", "/"):gsub("~0", "~")
    if json.type(target) == "array" then
      local index = tonumber(key)
      if not index then return nil end
      target = target[index + 1] -- a pointer counts from 0
    else
      target = target[key]
    end
  end
  return target
end

--- Adds a schema object. Its parent must have been added.
---@param schema table
---@param parent? table Nil for the root.
function Index:add(schema, parent)
  local base = parent and self.bases[parent] or DEFAULT_BASE
  local id = schema["$id"]
  local anchor = schema["$anchor"]
  if type(id) == "string" and id:sub(1, 1) == "#" then
    anchor = id:sub(2) -- draft 7's way to write an anchor
  elseif type(id) == "string" then
    base = resolve(base, id)
    self.by_uri[base] = schema
  elseif not parent then
    self.by_uri[base] = schema
  end
  self.bases[schema] = base
  if type(anchor) == "string" then self.by_uri[base .. "#" .. anchor] = schema end
end

--- The schema that the $ref of `schema` points to. Raises `options` if that is not in this document.
---@param schema table
---@return table|boolean
function Index:follow(schema)
  local uri, fragment = resolve(self.bases[schema], schema["$ref"])
  fragment = percent_decode(fragment)
  local is_anchor = fragment:find "^[^/]"
  if is_anchor then uri = uri .. "#" .. fragment end

  local target = follow_pointer(self.by_uri[uri], fragment)
  local is_schema = type(target) == "boolean" or self.bases[target] ~= nil
  if not is_schema then
    errors.raise("options", "$ref %s is not supported: it points to no schema in this document", schema["$ref"])
  end
  return target
end

---@return luagent.SchemaIndex
function M.new_index() return setmetatable({ bases = {}, by_uri = {} }, Index) end

return M
