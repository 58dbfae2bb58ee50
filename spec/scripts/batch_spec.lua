local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"

local function echo(request) return request.prompt end

local function batch(input, output, ...)
  return { "batch", input, "--prompt", "{{name}}: {{ note }}", "--output", output, ... }
end

local function records(text)
  local by_row = {}
  for line in text:gmatch "[^\n]+" do
    local record = agent.json.decode(line)
    assert.is_nil(by_row[record.row])
    by_row[record.row] = record
  end
  return by_row
end

local function rows_of(name, text)
  local rows = {}
  for row in require("luagent.kit.batch.input").open(h.write(h.folder() .. "/" .. name, text)).rows() do
    table.insert(rows, row)
  end
  return rows
end

describe("a batch's input", function()
  it("reads the same however it was saved", function()
    local clean = { { name = "Zoë", note = 'a, "b";\nc' }, { name = "李", note = "" } }
    for _, text in ipairs {
      'name,note\nZoë,"a, ""b"";\nc"\n李,\n',
      '\xEF\xBB\xBFname;note\r\nZoë;"a, ""b"";\r\nc"\r\n\r\n;\r\n李;',
      '\n"name"\t"note"\r"Zoë"\t"a, ""b"";\rc"\r"李"\t""\r',
      'sep=;\nname ; note;;\nZoë ; "a, ""b"";\nc";;\n李;;;\n',
    } do
      assert.same(clean, rows_of("in.csv", text))
    end
    assert.same(
      clean,
      rows_of("in.jsonl", '\xEF\xBB\xBF{"name":"Zoë","note":"a, \\"b\\";\\nc"}\r\n\r\n{"name":"李","note":""}')
    )
    assert.same({ { a = "1", b = '"Great" value' } }, rows_of("in.tsv", 'a\tb\n1\t"Great" value\n'))
    assert.same({ { ["a, b, c"] = "1", d = "2" } }, rows_of("in.tsv", "a, b, c\td\n1\t2\n"))
    assert.same({ { column_1 = "SKU-1", a = "x" } }, rows_of("in.csv", ",,a\nSKU-1,,x\n"))
    assert.same({ { line = "a" }, { line = "b" } }, rows_of("in.txt", "\xEF\xBB\xBFa\r\n \r\nb"))
  end)

  it("or names the line and the cause", function()
    for text, why in pairs {
      ['a,b\n"x\ny",1\n1,2,3\n'] = "line 4: it has 3 cells",
      ["Report\na,b\n1,2\n"] = "line 2: it has 2 cells",
      ['a,b\n1,"open\n2,3\n'] = "line 2: a quoted cell",
      ["a,a\n1,2\n"] = "two columns",
      ["a,b;c\n"] = "sep=",
    } do
      h.raises("options", why, rows_of, "in.csv", text)
    end
    h.raises("options", "line 2: a quote opens", rows_of, "in.tsv", 'a\tb\n1\t"Great\n2\tIt is 27"\n')
    h.raises("options", "put it in quotes", rows_of, "in.jsonl", '{"id":12345678901234567890}')
    assert.equal(
      1,
      #rows_of("in.jsonl", '{"a":"x, 12345678901234567890","b":1234567890123456789,"c":0.12345678901234567890}')
    )
    h.raises("io", "line 2: this is not UTF-8", rows_of, "in.csv", "a\ncaf\xE9\n")
    h.raises("options", "line 3: each line must be one JSON object", rows_of, "in.jsonl", '{"a":1}\n\n{"a":\n')
  end)
end)

describe("luagent batch", function()
  it("runs each row, and never expands a row's own text", function()
    local p = project(
      echo,
      { ["in.jsonl"] = '{"name":"{{note}} %1","note":"@secret"}\n{"name":"/clear","note":[1]}\n', secret = "hunter2" },
      true
    )
    assert.equal(2, p:run(batch("in.jsonl", "out.jsonl", "--json")).json.done)
    local out = records(p:read "out.jsonl")
    assert.same(
      { "{{note}} %1: @secret", "/clear: [1]", false, {} },
      { out[1].text, out[2].text, p.model:saw "hunter2", p.model.requests[1].tools }
    )
  end)

  it("spends nothing if a row lacks a field, or the output is something else", function()
    local p = project(echo, {
      ["in.jsonl"] = '{"name":"a","note":"b"}\n{"name":"c","notes":"d"}\n',
      ["ok.csv"] = "Name,NOTE\na,b\n",
      ["total.csv"] = "n,name,note\n1,a,b\nTotal,,\n",
      ["mine.txt"] = "precious",
    }, true)
    p:fails(1, "line 2, has no note, only name, notes; did you mean notes?", batch("in.jsonl", "out.jsonl"))
    p:fails(1, "line 3, has nothing in the fields", batch("total.csv", "out.jsonl"))
    p:fails(1, "not a batch's record", batch("ok.csv", "mine.txt"))
    p:fails(1, "not the output of this batch", batch("ok.csv", "ok.csv"))
    p:fails(1, "claude auth login", batch("ok.csv", "none.jsonl"), { env = { ANTHROPIC_API_KEY = false } })
    assert.same(
      { 0, false, "precious", "" },
      { #p.model.requests, p:has "out.jsonl", p:read "mine.txt", p:read "none.jsonl" }
    )
  end)

  it("resumes after a kill, and neither loses nor repeats a finished row", function()
    local lines = { "name,note" }
    for i = 1, 30 do
      lines[i + 1] = i .. ",x"
    end
    local p = project(echo, { ["in.csv"] = table.concat(lines, "\n") }, true)
    local first = p:start(batch("in.csv", "out.jsonl", "--jobs", "2"))
    h.eventually(function() return #p.model.requests >= 8 end)
    p:fails(1, "another batch", batch("in.csv", "out.jsonl"))
    require("luv").kill(first.pid, "sigkill")
    first:await()
    local finished, asked = records(p:read "out.jsonl"), #p.model.requests
    p:write("out.jsonl", p:read "out.jsonl" .. '{"attempts":1,"cost_')
    assert.is_true(p:run(batch("in.csv", "out.jsonl")).ok)
    assert.equal(30, #records(p:read "out.jsonl"))
    for i = asked + 1, #p.model.requests do
      assert.is_nil(finished[tonumber(p.model.requests[i].prompt:match "%d+")])
    end
    p:write("in.csv", "name,note\nchanged,x")
    p:fails(1, "another input", batch("in.csv", "out.jsonl"))
  end)

  it("fills a field with a quote in its name or a null inside it, and leaves JSON in the prompt alone", function()
    local p = project(echo, { ["in.jsonl"] = '{"Size (27\\")":"big","n":{"x":null}}' }, true)
    p:run { "batch", "in.jsonl", "--prompt", '{{Size (27")}}{{n.x}} {{"a":1}}', "--output", "out" }
    assert.equal('big {{"a":1}}', records(p:read "out")[1].text)
  end)

  it("follows an output that an editor saves meanwhile, and stops if that has lost rows", function()
    local p, change
    p = project(function(request)
      if request.prompt == "c: x" and change then
        h.eventually(function() return p:read("out.csv"):find "b: x" end)
        agent.files.write(p.dir .. "/out.csv", change(p:read "out.csv"))
      end
      return request.prompt
    end, { ["in.csv"] = "name,note\na,x\nb,x\nc,x\nd,x" }, true)
    local function rows() return select(2, p:read("out.csv"):gsub(": x", "")) end
    function change(text) return (text:gsub("\n", "\r\n")) end
    p:fails(0, "4 of 4", batch("in.csv", "out.csv", "--jobs", "1"))
    assert.equal(4, rows())
    os.remove(p.dir .. "/out.csv")
    function change(text) return text:match "^.-\n" end
    p:fails(1, "rows were taken out", batch("in.csv", "out.csv", "--jobs", "1"))
    change = nil
    p:fails(0, "4 of 4", batch("in.csv", "out.csv"))
    assert.equal(4, rows())
  end)

  it("writes CSV that holds no formula, keeps a failed row, and runs it again on request", function()
    local broken = true
    local p = project(
      function(request) return request.prompt:find "^b" and broken and { status = 400 } or '=cmd|"x"\nmore' end,
      { ["in.csv"] = "name,note\n@a,-1\nb,+2\n" },
      true
    )
    p:fails(1, "--retry-failed", batch("in.csv", "out.csv", "--jobs", "1"))
    h.contains(
      p:read "out.csv",
      'row,name,note,answer,error,cost_usd,attempts,key\n1,\'@a,-1,"\'=cmd|""x""\nmore",,0.000800,1,v1-'
    )
    broken = false
    p:write("out.csv", p:read "out.csv" .. '2,b,x,"cut\noff')
    p:fails(1, "1 failed", batch("in.csv", "out.csv"))
    p:fails(0, "2 of 2 rows are in out.csv; 0 failed", batch("in.csv", "out.csv", "--retry-failed"))
    assert.equal(2, #rows_of("out.csv", p:read "out.csv"))

    local damaged = p:read("out.csv"):gsub("\n1,", '\n1,"')
    p:write("out.csv", damaged)
    p:fails(1, "on line 2", batch("in.csv", "out.csv"))
    assert.equal(damaged, p:read "out.csv")
  end)

  it("stops at its budget, with a schema, and goes on later", function()
    local p = project(
      function() return { tool = "StructuredOutput", input = { n = 1 } } end,
      { ["s.json"] = '{"type":"object"}' },
      true
    )
    local args, stdin =
      { "batch", "-", "--prompt", "{{line}}", "--output", "o", "--schema", "s.json", "--jobs", "1" },
      { stdin = "a\nb\nc\nd\ne\n" }
    p:fails(1, "2 of 5 rows", h.merge(args, { [11] = "--budget", [12] = "0.001" }), stdin)
    p:fails(0, "5 of 5 rows", args, stdin)
    assert.same({ 5, { n = 1 } }, { #p.model.requests, records(p:read "o")[5].output })
  end)
end)
