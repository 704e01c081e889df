-- table.sort with and without a comparison, and a binary heap.
local seed = 1
local function random()
  seed = seed * 16807 % 2147483647
  return seed
end

local records, names = {}, {}
for i = 1, 150000 do records[i], names[i] = { key = random() }, "n" .. random() end
table.sort(records, function(a, b) return a.key < b.key end)
table.sort(names)

local heap = {}
for _ = 1, 1000000 do
  local at, key = #heap + 1, random()
  while at > 1 and heap[math.floor(at / 2)] > key do
    heap[at], at = heap[math.floor(at / 2)], math.floor(at / 2)
  end
  heap[at] = key
end
print(records[1000].key, names[1000], heap[1])
