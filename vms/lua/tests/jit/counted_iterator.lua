-- An inlined iterator now and then yields, which it does after an exit.
local calls, digest, should_yield = 0, 0, false

local function up_to_four(_, i)
  if i == 2 and should_yield then coroutine.yield() end
  if i < 4 then return i + 1 end
end

local summing = coroutine.create(function()
  local sum = 0
  for round = 1, 20000 do
    should_yield = round % 1000 == 0
    for i in up_to_four, nil, 0 do
      sum = sum + i
    end
  end
end)

debug.sethook(summing, function()
  calls, digest = calls + 1, digest * 31 + debug.getinfo(2, "l").currentline
end, "", 1000)
while coroutine.resume(summing) do end
print(calls, digest)
