describe("twice", function()
  it("is called by compiled code", function()
    local twice, sum, before = require("twice"), 0, require("jitd").stats().osr_entries
    for i = 1, 100000 do sum = sum + twice(i) end
    assert.equal(10000100000, sum)
    assert.is_true(require("jitd").stats().osr_entries > before)
  end)
end)
