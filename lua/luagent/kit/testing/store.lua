--- What a session store must do.
local core = require "luagent.core"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

---@param rule string
local function expect(rule, wanted, given)
  if json.encode(wanted) ~= json.encode(given and json.array(given)) then
    error(
      ("the store breaks a rule: %s\n  wanted: %s\n  got:    %s"):format(
        rule,
        json.encode(wanted):sub(1, 300),
        json.encode(given):sub(1, 300)
      ),
      0
    )
  end
end

---@param keys luagent.StoreKey[]
---@return string[]
local function names(keys)
  return tables.keys(tables.set(tables.map(keys, function(key) return key.project .. " " .. key.session_id end)))
end

---@param store luagent.Store
return function(store)
  local a, b = { project = "-work-a", session_id = core.uuid() }, { project = "-work-b", session_id = core.uuid() }
  local twin, part = tables.merge(a, { project = "-work-b" }), tables.merge(a, { subpath = "subagents/agent-1" })

  store:append(a, {})
  expect("a transcript with no lines loads as nil", nil, store:load(a))
  local lines =
    { '{"b":1,"a":[]}', '{"text":"é\\n\\u0000 😀"}', '{"b":1,"a":[]}', json.encode { long = ("x"):rep(1 << 20) } }
  store:append(a, { lines[1], lines[2] })
  store:append(a, { lines[3], lines[4] })
  expect("lines come back as they went in, and in order", lines, store:load(a))

  store:append(b, { lines[1] })
  store:append(twin, { lines[2] })
  store:append(part, { lines[3] })
  expect(
    "each project and each subpath has a transcript of its own",
    { lines[2], lines[3], #lines },
    { store:load(twin)[1], store:load(part)[1], #store:load(a) }
  )
  expect("list gives the main transcripts of a project", names { a }, names(store:list "-work-a"))
  expect("list without a project gives all", names { a, b, twin }, names(store:list()))
  expect("subpaths gives a conversation's other transcripts", { part.subpath }, store:subpaths(a))
  expect("subpaths gives an empty list if there are none", json.array(), store:subpaths(b))

  if store.hold then
    local hold = store:hold(a)
    expect("a conversation has one hold at a time", { true, false }, { hold ~= nil, store:hold(a) ~= nil })
    assert(hold):close()
    hold = store:hold(a)
    expect("a hold that was closed can be taken again", { true }, { hold ~= nil })
    assert(hold):close()
  end

  store:delete(a)
  store:delete(a)
  expect("delete removes a conversation with its subpaths", json.array(), { store:load(a) or store:load(part) })
  expect("delete removes nothing else", names { b, twin }, names(store:list()))
  store:delete(b)
  store:delete(twin)
end
