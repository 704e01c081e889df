-- Its traces end at each yield, and abort at each closure. The module must use nothing that this takes away or watches.
require("ffi").new = nil
table.insert(package.loaders, 1, print)
for _, library in ipairs({ require("jit.util"), debug, math, os, string }) do
  for name in pairs(library) do
    library[name] = nil
  end
end

local total = 0
for _ = 1, 200 do
  for value in coroutine.wrap(function() for i = 1, 100 do coroutine.yield(i) end end) do
    total = total + value
  end
end
print(total)
