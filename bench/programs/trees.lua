-- A large heap that lives on, while short-lived trees come and go.
local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local forest, total = {}, 0
for i = 1, 160 do
  forest[i % 64 + 1] = tree(14)
  for _ = 1, 20 do total = total + size(tree(9)) end
end
print(total, size(forest[1]))
