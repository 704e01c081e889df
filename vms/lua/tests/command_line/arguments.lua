for index = -9, #arg do
  if arg[index] then io.write(index, "=", arg[index], " ") end
end
print()
print(...)
