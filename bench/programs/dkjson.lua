-- Debian's dkjson encodes and decodes 10 MB of records.
package.path = "/usr/share/lua/5.1/?.lua"
local json = require "dkjson"

local records = {}
for i = 1, 60500 do
  records[i] = {
    id = i,
    name = "customer " .. i .. ' "the ' .. i % 97 .. 'th"',
    balance = i * 37 % 10000 / 8,
    active = i % 3 == 0,
    tags = { "tag" .. i % 11, "group" .. i % 7, "caf\195\169\n" },
    address = { street = i % 900 .. " Long Road", zip = 10000 + i % 5000 },
  }
end

local text = json.encode(records)
local total = 0
for _, record in ipairs(json.decode(text)) do
  total = total + record.id + #record.name + #record.tags[3] + record.address.zip + record.balance
end
print(#text, ("%.3f"):format(total))
