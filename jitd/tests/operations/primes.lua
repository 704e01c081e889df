local function is_prime(n)
  for divisor = 2, math.floor(math.sqrt(n)) do
    if n % divisor == 0 then return false end
  end
  return true
end

local count = 0
for n = 2, 100000 do
  if is_prime(n) then count = count + 1 end
end
io.stderr:write(count, " primes\n")
