local sum = 0
for i = 1, 1000000 do
  if i % 3 == 0 then sum = sum + i end
  sum = sum ~ 5
end
print(sum)
