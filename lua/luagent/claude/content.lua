--- Content blocks, for prompts and for the results of tools.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local lazy = require "luagent.base.lazy"
local uv = require "luv"

local mime = lazy "mime"

local M = {}

-- The formats that the API takes, by their first bytes.
local formats = {
  ["^\x89PNG\r\n"] = "image/png",
  ["^\xFF\xD8\xFF"] = "image/jpeg",
  ["^GIF8[79]a"] = "image/gif",
  ["^RIFF....WEBP"] = "image/webp",
  ["^%%PDF%-"] = "application/pdf",
}
local MAX_BYTES = 32 << 20

---@param data string
---@return string
function M.base64(data) return mime.b64(data) or "" end

---@param data string
---@param name string
---@return table
local function block(data, name)
  for pattern, media_type in pairs(formats) do
    if data:find(pattern) then
      local source = { type = "base64", media_type = media_type, data = M.base64(data) }
      return { type = media_type:find "^image" and "image" or "document", source = source }
    end
  end
  error(errors.new("options", name .. " is not a PNG, JPEG, GIF, WebP or PDF file"), 0)
end

--- An image or a PDF file as a content block. Its contents, not its name, say which it is.
---@param path string
---@return table
function M.file(path)
  if files.must(uv.fs_stat(path)).size > MAX_BYTES then
    errors.raise("limit", "%s is over the 32 MiB that a request to the model can hold", path)
  end
  return block(files.read(path), path)
end

--- The same, from the bytes of an image or a PDF.
---@param data string
---@return table
function M.bytes(data) return block(data, "the data") end

return M
