local h = require "spec.support.helpers"
local files = require "luagent.system.files"
local json = require "luagent.base.json"

local function again(text) return json.encode(json.decode(text)) end

describe("json", function()
  it("keeps empty lists, empty objects and nulls apart", function()
    local text = '{"a":[],"b":{},"c":null,"d":[1,null,3]}'
    local value = json.decode(text)
    assert.is_nil(value.c)
    assert.equal(json.null, value.d[2])
    assert.same({ c = true }, json.nulls(value))
    assert.equal(text, json.encode(value))
    assert.equal(text, json.encode(json.copy(value)))
    value.c = 1
    assert.equal(1, json.decode(json.encode(value)).c)
    assert.equal("[[],{},{}]", json.encode { json.array(), json.object(), {} })
  end)

  it("lets the last of two members with one name count", function()
    assert.equal('{"a":null}', again '{"a":1,"a":null,"a":null}')
    assert.equal('{"a":1}', again '{"a":null,"a":1}')
  end)

  it("keeps numbers exact, and integers integers", function()
    for _, text in ipairs {
      "9007199254740991",
      "9007199254740993",
      "1000000000000000",
      "-9223372036854775808",
      "9223372036854775807",
    } do
      assert.equal("integer", math.type(json.decode(text)))
      assert.equal(("[%s,0.5]"):format(text), again(("[%s,0.5]"):format(text)))
    end
    assert.equal("1000000000000000", json.encode(10 ^ 15))
    assert.equal("0.30000000000000004", json.encode(0.1 + 0.2))
    assert.equal(0.1 + 0.2, json.decode "0.30000000000000004")
    assert.equal(1e30, json.decode "1000000000000000000000000000000")
    assert.is_nil((json.try_decode "1e999"))
  end)

  it("is not moved by a locale with a decimal comma", function()
    local folder = h.folder()
    assert(require("luagent").exec({ "localedef", "-i", "de_DE", "-f", "UTF-8", folder .. "/de_DE.UTF-8" }).ok)
    local code = [[assert(os.setlocale "de_DE.UTF-8") local json = require "luagent.base.json"
      io.write(1.5, " ", json.encode(json.decode "[1.5,2.25e-7]"))]]
    local ran = h.program({ "-e", code }, { env = { LOCPATH = folder, ASAN_OPTIONS = "detect_leaks=0" } })
    assert.equal("1,5 [1.5,2.25e-07]", ran.stdout .. ran.stderr)
  end)

  it("keeps NUL and lone surrogates, in values and in names", function()
    local text = [[{"k\u0000":"a\u0000b","s":"\ud83d \udc00 😀 \\u0000"}]]
    assert.equal("a\0b", json.decode(text)["k\0"])
    assert.equal(text, again(text))
    assert.equal("😀", json.decode [["\ud83d\ude00"]])
    assert.equal("\xff\0", json.decode '"\xff\\u0000"')
  end)

  it(
    "writes valid UTF-8 whatever it is given",
    function() assert.equal("a\u{fffd}\u{fffd}é", json.decode(json.encode "a\xff\xc0é")) end
  )

  it("refuses junk, saying where it is", function()
    assert.same({ nil, "invalid JSON at line 2, column 2" }, { json.try_decode "{}\n x" })
    for _, text in ipairs { "", " ", "[1,]", "{} {}", '"a\0b"', "[" .. ("["):rep(2000) } do
      assert.is_nil((json.try_decode(text)))
    end
  end)

  it("names the path to what it cannot encode", function()
    local cycle = { list = {} }
    cycle.list[1] = cycle
    for expected, value in pairs {
      ["$.a[2] as JSON: NaN"] = { a = { 1, 0 / 0 } },
      ["$.list[1] as JSON: a table that contains itself"] = cycle,
      ["$.a[2] as JSON: a hole"] = { a = { [1] = 1, [3] = 3 } },
      ["$.f as JSON: a function"] = { f = print },
      ["both a list and an object"] = { 1, a = 2 },
    } do
      h.contains(select(2, pcall(json.encode, value)), expected)
    end
  end)

  it("gives back any value that it encoded (seeded)", function()
    math.randomseed(1)
    local function text()
      local points = {}
      for i = 1, math.random(0, 6) do
        points[i] = ({ math.random(0, 127), math.random(0x80, 0xD7FF), math.random(0xE000, 0x10FFFF) })[math.random(3)]
      end
      return utf8.char(table.unpack(points))
    end
    local function value(depth)
      local kind, made = math.random(depth > 3 and 4 or 6), {}
      if kind <= 4 then
        return ({ text(), math.random(0), (math.random() - 0.5) * 10 ^ math.random(-300, 15), math.random(2) == 1 })[kind]
      end
      for i = 1, math.random(0, 4) do
        made[kind == 5 and i or text()] = value(depth + 1)
      end
      return made
    end
    for _ = 1, 3000 do
      local original = value(0)
      assert.same(original, json.decode(json.encode(original)))
    end
  end)

  it("passes JSONTestSuite's valid documents", function()
    local folder, count = os.getenv "LUAGENT_CONFORMANCE", 0
    if not folder then return pending "LUAGENT_CONFORMANCE is not set" end
    for name in files.entries(folder .. "/json") do
      if name:find "^y_" then
        local value = json.decode(files.read(folder .. "/json/" .. name))
        assert.same(value, json.decode(json.encode(value)), name)
        assert.equal(json.encode(value), again(json.encode(value)), name)
        count = count + 1
      end
    end
    assert.equal(95, count)
  end)
end)

it("printable text has nothing that controls a terminal", function()
  local shown = require("luagent.base.text").printable "a\r\n\tb\rc\0\27[\u{9b}\u{202e}é\xFF"
  assert.equal("a\n\tb\\u{d}c\\u{0}\\u{1b}[\\u{9b}\\u{202e}é\u{FFFD}", shown)
end)

it(
  "an integer that no double can hold is refused, and never becomes infinity",
  function() assert.is_nil((require("luagent").json.try_decode(("[%s]"):format(("9"):rep(400))))) end
)

it("a file is left alone when what is to be written is not text, or its mode is not octal", function()
  local path = h.write(h.folder() .. "/f", "precious")
  h.raises("options", "must be text", files.write, path, { k = 1 })
  h.raises("options", "octal", files.write, path, "x", 600)
  assert.equal("precious", h.read(path))
end)
