--- What a session store must do.
local core = require "luagent.core"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

local SHOWN_BYTES = 300

--- Raises unless a store gave the wanted list.
---@param rule string
---@param wanted any[]?
---@param given any[]?
local function expect(rule, wanted, given)
  local wanted_text = json.encode(wanted)
  local given_text = json.encode(given and json.array(given))
  if wanted_text == given_text then return end
  local format = "the store breaks a rule: %s\n  wanted: %s\n  got:    %s"
  error(format:format(rule, wanted_text:sub(1, SHOWN_BYTES), given_text:sub(1, SHOWN_BYTES)), 0)
end

--- The conversations that some keys name: sorted, and each only once.
---@param keys luagent.StoreKey[]
---@return string[]
local function names(keys)
  local found = {}
  for _, key in ipairs(keys) do
    found[key.project .. " " .. key.session_id] = true
  end
  return tables.keys(found)
end

---@param store luagent.Store
---@param key luagent.StoreKey
local function check_holds(store, key)
  if not store.hold then return end
  local hold = store:hold(key)
  expect("a conversation has one hold at a time", { true, false }, { hold ~= nil, store:hold(key) ~= nil })
  assert(hold):close()
  hold = store:hold(key)
  expect("a hold that was closed can be taken again", { true }, { hold ~= nil })
  assert(hold):close()
end

---@param store luagent.Store
return function(store)
  local main = { project = "-work-a", session_id = core.uuid() }
  local other = { project = "-work-b", session_id = core.uuid() }
  local same_id = tables.merge(main, { project = "-work-b" })
  local subagent = tables.merge(main, { subpath = "subagents/agent-1" })

  store:append(main, {})
  expect("a transcript with no lines loads as nil", nil, store:load(main))
  local lines =
    { '{"b":1,"a":[]}', '{"text":"é\\n\\u0000 😀"}', '{"b":1,"a":[]}', json.encode { long = ("x"):rep(1 << 20) } }
  store:append(main, { lines[1], lines[2] })
  store:append(main, { lines[3], lines[4] })
  expect("lines come back as they went in, and in order", lines, store:load(main))

  store:append(other, { lines[1] })
  store:append(same_id, { lines[2] })
  store:append(subagent, { lines[3] })
  expect(
    "each project and each subpath has a transcript of its own",
    { lines[2], lines[3], #lines },
    { store:load(same_id)[1], store:load(subagent)[1], #store:load(main) }
  )
  expect("list gives the main transcripts of a project", names { main }, names(store:list "-work-a"))
  expect("list without a project gives all", names { main, other, same_id }, names(store:list()))
  expect("subpaths gives a conversation's other transcripts", { subagent.subpath }, store:subpaths(main))
  expect("subpaths gives an empty list if there are none", json.array(), store:subpaths(other))

  check_holds(store, main)

  store:delete(main)
  -- Deleting what is not there must not fail.
  store:delete(main)
  expect("delete removes a conversation with its subpaths", json.array(), { store:load(main) or store:load(subagent) })
  expect("delete removes nothing else", names { other, same_id }, names(store:list()))
  store:delete(other)
  store:delete(same_id)
end
