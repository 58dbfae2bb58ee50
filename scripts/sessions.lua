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
if action == "list" and args.what then args.refuse "list takes no more words" end
if action ~= "list" and not args.what then args.refuse(action .. " needs one more word") end

-- Options of PCRE2, which can ignore the case of any letter; Lua's patterns know only ASCII.
local PCRE2_CASELESS = 0x8
local PCRE2_UTF = 0x80000
local PCRE2_LITERAL = 0x2000000
local PCRE2_MATCH_INVALID_UTF = 0x4000000

---@return table? store Nil for Claude Code's own files.
local function open_store()
  if not args.store then return nil end
  if args.store:find "://" then return agent.stores.redis(args.store) end
  local store = agent.stores.folder(args.store)
  if not agent.files.kind(args.store) then ui.fail("there is no folder " .. args.store) end
  return store
end

local where = { store = open_store() }

-- list and search

---@param info luagent.SessionInfo
---@param pattern any A compiled pattern.
---@return string? excerpt The words around the first match.
local function find_match(info, pattern)
  local texts = { info.summary }
  for _, msg in ipairs(agent.sessions.messages(info.session_id, where)) do
    texts[#texts + 1] = msg.text
  end
  local text = table.concat(texts, "\n")
  local at = pattern:find(text)
  if not at then return nil end
  local excerpt = text:sub(math.max(at - 30, 1), at + 200)
  excerpt = excerpt:gsub("^[\x80-\xBF]+", "") -- the cut may have split a character
  return (ui.fit(excerpt, 100))
end

--- The conversations to list. In a search, each has a `match`.
---@return table[]
local function choose_conversations()
  local pattern
  if action == "search" then
    local flags = PCRE2_LITERAL | PCRE2_CASELESS | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF
    pattern = require("rex_pcre2").new(args.what, flags) -- loaded here, as only a search needs it
  end
  local scope = args.all and where or agent.merge(where, { dir = "." })
  local chosen = agent.json.array()
  for _, info in ipairs(agent.sessions.list(scope)) do
    local match = pattern and find_match(info, pattern)
    if match or not pattern then table.insert(chosen, agent.merge(info, { match = match })) end
    if #chosen == args.limit then break end
  end
  return chosen
end

local function list_conversations()
  local chosen = choose_conversations()
  if args.json then return ui.json(chosen) end
  if #chosen == 0 then
    return ui.note(args.all and "There are none." or "There are none for this folder; try --all.")
  end

  local rows = {}
  local total = 0
  for i, info in ipairs(chosen) do
    local own_cost = info.cost_usd and info.cost_usd - (info.inherited_cost_usd or 0)
    total = total + (own_cost or 0)
    rows[i] = {
      info.session_id:sub(1, 8),
      os.date("%Y-%m-%d %H:%M", info.last_modified // 1),
      own_cost and ui.dollars(own_cost) or "?",
      info.match or info.summary,
    }
  end
  ui.table(rows, { "ID", "LAST USED", "COST", action == "search" and "MATCH" or "ABOUT" })
  ui.note(("Shown: %d. Cost: %s."):format(#rows, ui.dollars(total)), "dim")
end

-- show and export

local as_markdown = action == "export"

--- Prints a tool's input or result: in full for Markdown, or else cut to one line.
---@param label string
---@param text string
local function print_detail(label, text)
  if as_markdown then
    ui.print(("\n%s\n\n    "):format(label) .. text:gsub("\n", "\n    "))
  else
    ui.print(ui.fit(("  %s %s"):format(label, text), ui.columns() or 200), "dim")
  end
end

---@param msg table
local function print_message(msg)
  if msg.text ~= "" then
    local speaker = msg.type == "user" and "You" or "Claude"
    local heading = as_markdown and "\n## %s\n" or "\n%s"
    ui.print(heading:format(speaker), "cyan")
    ui.print(msg.text)
  end
  for _, call in ipairs(msg.tool_uses) do
    print_detail(call.name .. ":", agent.json.encode(call.input))
  end
  for _, result in ipairs(msg.tool_results) do
    local text = type(result.content) == "string" and result.content or agent.json.encode(result.content)
    print_detail(result.is_error and "Error:" or "Result:", text)
  end
end

local function print_conversation()
  local id = agent.project.conversation(args.what, where) or ""
  local info = agent.sessions.info(id, where)
  if not info then return ui.fail("there is no conversation " .. args.what) end

  local messages = agent.sessions.messages(info.session_id, where)
  if args.json then return ui.json { info = info, messages = messages } end

  local cost = info.cost_usd and ui.dollars(info.cost_usd) or "cost unknown"
  ui.print((as_markdown and "# " or "") .. ui.fit(info.summary), "bold")
  ui.print(("\n%s, %s"):format(info.session_id, cost), "dim")
  for _, msg in ipairs(messages) do
    print_message(msg)
  end
end

if action == "list" or action == "search" then
  list_conversations()
else
  print_conversation()
end
