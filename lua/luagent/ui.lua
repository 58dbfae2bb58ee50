--- `luagent.ui`: output and questions for scripts. No text that goes through here can control the terminal.
local terminal = require "luagent.kit.terminal"

return {
  print = terminal.print,
  note = terminal.note,
  json = terminal.json,
  table = terminal.table,
  fail = terminal.fail,
  render = terminal.render,
  spinner = terminal.spinner,
  progress = terminal.progress,
  dollars = terminal.dollars,
  fit = terminal.fit,
  columns = terminal.columns,
  interactive = terminal.interactive,
  prompt = terminal.prompt,
  confirm = terminal.confirm,
  menu = terminal.menu,
  approve = terminal.approve,
  question = terminal.question,
}
