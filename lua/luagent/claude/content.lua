--- Content blocks, for prompts and for the results of tools.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local lazy = require "luagent.base.lazy"
local uv = require "luv"

local mime = lazy "mime"

local M = {}

-- The formats that the API takes, by a pattern of their first bytes.
local MEDIA_TYPE_BY_SIGNATURE = {
  ["^\x89PNG\r\n"] = "image/png",
  ["^\xFF\xD8\xFF"] = "image/jpeg",
  ["^GIF8[79]a"] = "image/gif",
  ["^RIFF....WEBP"] = "image/webp",
  ["^%%PDF%-"] = "application/pdf",
}

local MAX_REQUEST_BYTES = 32 << 20

---@param data string
---@return string
function M.base64(data) return mime.b64(data) or "" end

---@param data string
---@return string? media_type Nil for a format that the API does not take.
local function media_type_of(data)
  for signature, media_type in pairs(MEDIA_TYPE_BY_SIGNATURE) do
    if data:find(signature) then return media_type end
  end
  return nil
end

---@param data string
---@param name string What an error calls the data.
---@return table
local function new_block(data, name)
  local media_type = media_type_of(data)
  if not media_type then errors.raise("options", "%s is not a PNG, JPEG, GIF, WebP or PDF file", name) end
  return {
    type = media_type == "application/pdf" and "document" or "image",
    source = { type = "base64", media_type = media_type, data = M.base64(data) },
  }
end

--- Reads a PNG, JPEG, GIF, WebP or PDF file as a content block, for a prompt or a tool's result. The file's contents,
--- not its name, say which format it has. Raises `io` if the file cannot be read, `limit` if it is over 32 MiB, and
--- `options` if it has another format.
---@param path string
---@return table block An `image` block, or a `document` block for a PDF.
function M.file(path)
  local stat = files.must(uv.fs_stat(path))
  if stat.size > MAX_REQUEST_BYTES then
    errors.raise("limit", "%s is over the 32 MiB that a request to the model can hold", path)
  end
  return new_block(files.read(path), path)
end

--- Makes a content block, for a prompt or a tool's result, from an image or a PDF that is in memory.
---@param data string The bytes of a PNG, JPEG, GIF, WebP or PDF file, not in base64.
---@return table block An `image` block, or a `document` block for a PDF.
function M.bytes(data) return new_block(data, "the data") end

return M
