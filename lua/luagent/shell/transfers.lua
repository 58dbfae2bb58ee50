--- The files that cp, install, mv and ln read and write.
---
--- Each source either lands inside the destination or becomes it, depending on whether the destination is a folder.
--- That is looked up now, but the line may make the folder first. So where a source would become the destination, the
--- path inside is reported too, as a write that may not happen.
local paths = require "luagent.system.paths"
local words = require "luagent.shell.words"

--- Reports that one source is copied, moved or linked to `target`.
---@param call luagent.ProgramCall
---@param source string
---@param target string
local function report_transfer(call, source, target)
  local sink = call.sink
  local links = call.name == "ln"
  local copies = call.program.operands == "copy"
  -- A link is a way to write its source, so ln counts as writing that.
  sink:file(copies and "read" or "write", source, { recursive = true, removes = not (copies or links) })
  sink:file("name", source, { recursive = true })
  sink:file("write", target, {
    recursive = true,
    makes_links = links or sink:holds_link(source),
    removes = true,
    from = not links and source or nil,
  })
end

--- Whether cp would copy a folder into one that is there already and has links in it. It writes through those links.
---@param call luagent.ProgramCall
---@param source string
---@param target string
---@return boolean
local function copies_through_links(call, source, target)
  local sink = call.sink
  return call.name == "cp" and sink:is_folder(source) and sink:is_folder(target) and sink:holds_link(target .. "/.")
end

--- Reports what happens to each source and to the destination.
---@param call luagent.ProgramCall
return function(call)
  local sink = call.sink
  local sources = call.operands
  local target_folder = call.given["-t"] or call.given["--target-directory"]
  -- A -t without a value makes the program fail.
  if target_folder == true then return end
  local destination = target_folder or "."
  if not target_folder and #sources > 1 then destination = table.remove(sources) end

  local lands_inside = not call.given["-T"] and (target_folder or #sources > 1 or sink:is_folder(destination))
  local links = call.name == "ln"
  local links_symbolically = links and (call.given["-s"] or call.given["--symbolic"])
  for _, source in ipairs(sources) do
    local inside = destination .. "/" .. paths.base(source)
    local target = lands_inside and inside or destination
    -- The text of a symbolic link is relative to the folder that the link is in.
    if links_symbolically and not source:find "^/" then source = (target:match "^.*/" or "") .. source end
    report_transfer(call, source, target)
    if not lands_inside then
      sink:file("write", inside, { may_not_happen = true, from = not links and source or nil })
    end
    if copies_through_links(call, source, target) then sink:file("write", words.UNKNOWN) end
  end
end
