-- Debian's penlight: classes, lists, sets, splitting, templates and pretty-printing.
package.path = "/usr/share/lua/5.1/?.lua"
package.cpath = "/usr/lib/x86_64-linux-gnu/lua/" .. _VERSION:match("%d%.%d") .. "/?.so"
local class, List, Set = require "pl.class", require "pl.List", require "pl.Set"
local pretty, stringx, tablex = require "pl.pretty", require "pl.stringx", require "pl.tablex"
local template = require "pl.template"

local Item = class()
function Item:_init(line)
  local fields = stringx.split(line, ",")
  self.name, self.price = stringx.strip(fields[1]), tonumber(fields[2])
end

local page = assert(template.compile "# for _, item in ipairs(items) do\n$(item.name): $(item.price)\n# end\n")
local total = 0
for round = 1, 1500 do
  local items = List.range(1, 40):map(function(i) return Item((" item%d ,%d"):format(i, i * round % 101)) end)
  local cheap = items:filter(function(item) return item.price < 50 end)
  local prices = Set(cheap:map(function(item) return item.price end))
  total = total + Set.len(prices * Set { 1, 2, 3, 5, 8, 13, 21, 34 })
  total = total + #page:render { items = cheap, ipairs = ipairs } + #pretty.write(tablex.deepcopy(cheap:slice(1, 5)))
end
print(total)
