-- Protected calls, of which one in fifty fails.
local function checked_ratio(a, b)
  if b == 0 then error { code = a } end
  return a / b
end

local total, failures = 0, 0
for i = 1, 8000000 do
  local ok, result = pcall(checked_ratio, i, i % 50)
  if ok then total = total + result else failures = failures + result.code % 3 end
end
print(("%.1f"):format(total), failures)
