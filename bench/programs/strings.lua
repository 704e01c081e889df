-- Text that is built, searched and rewritten, mostly by the string library.
local words, seed = {}, 7
for i = 1, 200000 do
  seed = seed * 16807 % 2147483647
  words[i] = string.char(97 + seed % 26):rep(1 + seed % 3) .. ("%x"):format(seed % 4096)
end
local text = table.concat(words, " ")

local total = 0
for _ = 1, 4 do
  local counts = {}
  for word in text:gmatch "%w+" do counts[word] = (counts[word] or 0) + 1 end
  local marked = text:gsub("%a+", function(letters) return "<" .. letters:upper() .. ">" end)
  local hash = 0
  for i = 1, #marked do hash = (hash * 31 + marked:byte(i)) % 1000003 end
  total = total + hash + counts[words[1]] + #marked:reverse():lower()
end
print(total)
