--- `agent.stores`: places to keep transcripts, for `session_store` and `agent.sessions`.
local lazy = require "luagent.base.lazy"
local typecheck = require "luagent.base.typecheck"

local folder_stores = lazy "luagent.store.folder"
local redis_stores = lazy "luagent.store.redis"

--- Names one transcript.
---@class luagent.StoreKey
---@field project string The CLI's name for the project's folder.
---@field session_id string The conversation's id.
---@field subpath? string Such as "subagents/agent-ID"; none for the main transcript.

--- A main transcript, as a store lists it.
---@class luagent.StoreEntry: luagent.StoreKey
---@field modified? number When it was last written, in seconds since 1970.
---@field size? integer In bytes.

--- The right to write a conversation, until the hold is closed or its process dies.
---@class luagent.Hold
---@field close fun(self: luagent.Hold) Gives up the right.

--- Where transcripts are kept. Lines are JSON text without a newline. A method that fails raises.
---@class luagent.Store
---@field append fun(self: luagent.Store, key: luagent.StoreKey, lines: string[], hold?: luagent.Hold) Adds lines to a transcript.
---@field load fun(self: luagent.Store, key: luagent.StoreKey): string[]? Its lines, or nil if there is no such transcript.
---@field list fun(self: luagent.Store, project: string?): luagent.StoreEntry[] The main transcripts, of one project or all.
---@field subpaths fun(self: luagent.Store, key: luagent.StoreKey): string[] The subpaths of a conversation's other transcripts.
---@field delete fun(self: luagent.Store, key: luagent.StoreKey) Removes a conversation with its subpaths.
---@field hold? fun(self: luagent.Store, key: luagent.StoreKey): luagent.Hold? Takes the right to write; nil if another writer has it.
---@field find? fun(self: luagent.Store, session_id: string): luagent.StoreEntry[] The main transcripts with one id, quicker than `list`.

--- Any store, in code that uses a folder store's further methods where they exist.
---@alias luagent.AnyStore luagent.Store|luagent.FolderStore

---@class luagent.stores
local M = {}

--- Makes a store that keeps transcripts in a folder, such as a shared mount.
---@param path string The folder. It is made when it is first written to.
---@return luagent.Store store For the `session_store` option, or the `store` of `agent.sessions`.
function M.folder(path)
  typecheck.check(path, "string", "the folder")
  return folder_stores.new(path)
end

--- Makes a store that keeps transcripts in Redis, under the name in the URL. They do not expire. The store connects
--- when it is first used.
---@param url string `redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME[?db=N]`
---@return luagent.Store store For the `session_store` option, or the `store` of `agent.sessions`.
function M.redis(url) return redis_stores.new(url) end

return M
