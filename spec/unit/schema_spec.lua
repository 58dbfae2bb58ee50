local agent = require "luagent"
local files = require "luagent.system.files"
local h = require "spec.support.helpers"
local S, json = agent.schema, agent.json

describe("schema", function()
  it(
    "builds plain JSON Schema",
    function()
      assert.same(
        {
          type = "object",
          additionalProperties = false,
          required = { "kind", "tags" },
          properties = {
            kind = { type = "string", enum = { "a", "b" } },
            tags = { type = "array", items = { type = "string", description = "a tag" } },
            size = { type = "integer", minimum = 1 },
          },
        },
        S.object {
          kind = S.enum { "a", "b" },
          tags = S.array(S.string "a tag"),
          size = S.optional(S.integer { minimum = 1 }),
        }
      )
    end
  )

  it("says where a value is wrong", function()
    local schema = S.object { list = S.array(S.object { n = S.number() }) }
    assert.same(
      { false, "$.list[1].n must be number, not string" },
      { S.validate(schema, { list = { { n = 1 }, { n = "x" } } }) }
    )
    assert.same({ false, "$.list is required" }, { S.validate(schema, {}) })
    assert.is_true(S.validate(schema, { list = {} }))
    assert.is_false((S.validate(schema, json.decode '{"list":{}}')))
  end)

  it("sees a null member", function()
    assert.is_true(S.validate(S.object { a = S.nullable(S.string()) }, json.decode '{"a":null}'))
    assert.is_false((S.validate(S.object { a = S.optional(S.string()) }, json.decode '{"a":null}')))
  end)

  it("refuses a broken schema, naming the place", function()
    h.raises("options", "schema.properties.a.type", S.validate, { properties = { a = { type = "strng" } } }, {})
    h.raises("options", "schema.required", S.validate, { required = "a" }, {})
    h.raises("options", "pattern", S.validate, { pattern = "(" }, "")
    h.raises("options", "leads back to itself", S.validate, { ["$ref"] = "#" }, 1)
  end)

  it("agrees with the JSON Schema Test Suite, or says what it does not support", function()
    local folder, agreed, refused = os.getenv "LUAGENT_CONFORMANCE", 0, 0
    if not folder then return pending "LUAGENT_CONFORMANCE is not set" end
    folder = folder .. "/json-schema/draft2020-12/"
    for name in files.entries(folder) do
      for _, group in ipairs(files.read_json(folder .. name)) do
        for _, case in ipairs(group.tests) do
          local label = ("%s: %s: %s"):format(name, group.description, case.description)
          local ok, valid = pcall(S.validate, group.schema, case.data)
          if ok then
            assert.equal(case.valid, valid, label)
          else
            assert(tostring(valid):find "not supported", label .. ": " .. valid)
          end
          agreed, refused = agreed + (ok and 1 or 0), refused + (ok and 0 or 1)
        end
      end
    end
    assert(agreed > 50 * refused, ("%d agreed, %d refused"):format(agreed, refused))
  end)
end)

it(
  "a property stays optional when it is made nullable",
  function() assert.same({}, S.object({ a = S.nullable(S.optional(S.string())) }).required or {}) end
)
