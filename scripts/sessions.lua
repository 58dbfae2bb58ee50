-- luagent sessions: the conversations that Claude Code has stored.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "sessions",
  summary = "List, search, show and export stored conversations.",
  { "action", "What to do; list by default.", args = "?", choices = { "list", "search", "show", "export" } },
  { "what", "The text to search for; or a conversation's id, or the start of one.", args = "?" },
  { "--all", "Those of every project, not only this folder's." },
  { "--limit N", "The most to list.", number = "count", default = 20 },
  { "--store PLACE", "A session store: a folder, or a redis:// URL." },
  { "--json", "Print JSON; otherwise export writes Markdown." },
}
local action = args.action or "list"
if (action == "list") ~= (args.what == nil) then
  args.refuse(action == "list" and "list takes no more words" or action .. " needs one more word")
end

local is_url = args.store and args.store:find "://"
local where = { store = args.store and (is_url and agent.stores.redis or agent.stores.folder)(args.store) }
if args.store and not is_url and not agent.files.kind(args.store) then ui.fail("there is no folder " .. args.store) end

-- PCRE2's options LITERAL, CASELESS, UTF and MATCH_INVALID_UTF.
local wanted = action == "search" and require("rex_pcre2").new(args.what, 0x2000000 | 0x8 | 0x80000 | 0x4000000)

---@param info luagent.SessionInfo
---@return string? The words around the first match.
local function search(info)
  local texts = { info.summary }
  for _, msg in ipairs(agent.sessions.messages(info.session_id, where)) do
    texts[#texts + 1] = msg.text
  end
  local text = table.concat(texts, "\n")
  local at = wanted and wanted:find(text) or nil
  return at and ui.fit(text:sub(math.max(at - 30, 1), at + 200):gsub("^[\x80-\xBF]+", ""), 100)
end

if action == "list" or action == "search" then
  local chosen, rows, total = agent.json.array(), {}, 0
  for _, info in ipairs(agent.sessions.list(agent.merge(where, { dir = not args.all and "." or nil }))) do
    local match = action == "search" and search(info) or nil
    if match or action == "list" then
      local own_cost = info.cost_usd and info.cost_usd - (info.inherited_cost_usd or 0)
      table.insert(chosen, agent.merge(info, { match = match }))
      total = total + (own_cost or 0)
      rows[#rows + 1] = {
        info.session_id:sub(1, 8),
        os.date("%Y-%m-%d %H:%M", info.last_modified // 1),
        own_cost and ui.dollars(own_cost) or "?",
        match or info.summary,
      }
    end
    if #chosen == args.limit then break end
  end
  if args.json then return ui.json(chosen) end
  if not rows[1] then return ui.note(args.all and "There are none." or "There are none for this folder; try --all.") end
  ui.table(rows, { "ID", "LAST USED", "COST", action == "search" and "MATCH" or "ABOUT" })
  return ui.note(("Shown: %d. Cost: %s."):format(#rows, ui.dollars(total)), "dim")
end

local info = agent.sessions.info(agent.project.conversation(args.what, where) or "", where)
if not info then return ui.fail("there is no conversation " .. args.what) end

local messages = agent.sessions.messages(info.session_id, where)
if args.json then return ui.json { info = info, messages = messages } end

local whole = action == "export"
local function detail(label, text)
  if not whole then return ui.print(ui.fit(("  %s %s"):format(label, text), ui.columns() or 200), "dim") end
  ui.print(("\n%s\n\n    "):format(label) .. text:gsub("\n", "\n    "))
end

ui.print((whole and "# " or "") .. ui.fit(info.summary), "bold")
ui.print(("\n%s, %s"):format(info.session_id, info.cost_usd and ui.dollars(info.cost_usd) or "cost unknown"), "dim")
for _, msg in ipairs(messages) do
  if msg.text ~= "" then
    ui.print(
      (whole and "\n## " or "\n") .. (msg.type == "user" and "You" or "Claude") .. (whole and "\n" or ""),
      "cyan"
    )
    ui.print(msg.text)
  end
  for _, call in ipairs(msg.tool_uses) do
    detail(call.name .. ":", agent.json.encode(call.input))
  end
  for _, told in ipairs(msg.tool_results) do
    detail(
      told.is_error and "Error:" or "Result:",
      type(told.content) == "string" and told.content or agent.json.encode(told.content)
    )
  end
end
