--- Reads a descriptor of any kind while other tasks go on.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local task = require "luagent.task"
local uv = require "luv"

local FILE_CHUNK_BYTES = 1 << 16

---@class luagent.Reader
---@field fd integer
---@field stream? any A luv stream. There is none for a file, which never keeps a reader waiting.
local Reader = {}
Reader.__index = Reader

---@param fd integer
---@return string? chunk Nil at the end.
local function read_file(fd)
  task.wait(nil, 0) -- lets other tasks run, and a cancellation be raised
  local chunk = files.must(uv.fs_read(fd, FILE_CHUNK_BYTES, -1))
  if chunk == "" then return nil end
  return chunk
end

---@param stream any
---@return string? chunk Nil at the end.
local function read_stream(stream)
  local arrived = {} ---@type luagent.Signal
  local has_arrived = false
  local chunk, problem
  local _ <close> = task.defer(function() stream:read_stop() end)
  stream:read_start(function(err, data)
    has_arrived = true
    chunk = data
    problem = err
    stream:read_stop()
    task.notify(arrived)
  end)
  while not has_arrived do
    task.wait(arrived)
  end
  if problem then errors.raise("io", "%s", problem) end
  return chunk
end

--- The next bytes; nil at the end.
---@return string?
function Reader:read()
  if self.stream then return read_stream(self.stream) end
  return read_file(self.fd)
end

--- All the bytes up to the end.
---@param max_bytes integer Past that, a `limit` error.
---@return string
function Reader:read_all(max_bytes)
  local chunks = {}
  local size = 0
  for chunk in self.read, self do
    chunks[#chunks + 1] = chunk
    size = size + #chunk
    if size > max_bytes then errors.raise("limit", "the input is over %d bytes", max_bytes) end
  end
  return table.concat(chunks)
end

function Reader:__close()
  if self.stream then task.close_handle(self.stream) end
end

--- Makes a reader, to hold in a <close> variable.
---@param fd integer
---@return luagent.Reader
local function new_reader(fd)
  local kind = uv.guess_handle(fd)
  local stream
  if kind == "tty" then
    local readable = true
    stream = files.must(uv.new_tty(fd, readable))
  elseif kind == "pipe" or kind == "tcp" then
    stream = uv.new_pipe()
    files.must(stream:open(fd))
  end
  return setmetatable({ fd = fd, stream = stream }, Reader)
end

return new_reader
