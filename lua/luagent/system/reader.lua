--- Reads a descriptor of any kind while other tasks go on.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local task = require "luagent.task"
local uv = require "luv"

---@class luagent.Reader
---@field fd integer
---@field stream? any None for a file, which never keeps a reader waiting.
local Reader = {}
Reader.__index = Reader

--- The next bytes; nil at the end.
---@return string?
function Reader:read()
  if not self.stream then
    task.wait(nil, 0)
    local data = files.must(uv.fs_read(self.fd, 1 << 16, -1))
    return data ~= "" and data or nil
  end
  local arrived, done, data, problem = {}, false, nil, nil
  local _ <close> = task.defer(function() self.stream:read_stop() end)
  self.stream:read_start(function(err, chunk)
    done, data, problem = true, chunk, err
    self.stream:read_stop()
    task.notify(arrived)
  end)
  while not done do
    task.wait(arrived)
  end
  files.must(not problem, problem)
  return data
end

---@param most integer Bytes; past that, a `limit` error.
---@return string
function Reader:read_all(most)
  local chunks, size = {}, 0
  for chunk in function() return self:read() end do
    chunks[#chunks + 1], size = chunk, size + #chunk
    if size > most then errors.raise("limit", "the input is over %d bytes", most) end
  end
  return table.concat(chunks)
end

function Reader:__close()
  if self.stream then task.close_handle(self.stream) end
end

---@param fd integer
---@return luagent.Reader
return function(fd)
  local kind, stream = uv.guess_handle(fd), nil
  if kind == "tty" then
    stream = files.must(uv.new_tty(fd, true))
  elseif kind == "pipe" or kind == "tcp" then
    stream = uv.new_pipe()
    files.must(stream:open(fd))
  end
  return setmetatable({ fd = fd, stream = stream }, Reader)
end
