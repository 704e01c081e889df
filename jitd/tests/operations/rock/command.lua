#!/usr/bin/env lua
local twice, sum = require("twice"), 0
for i = 1, 100000 do sum = sum + twice(i) end
print(sum, require("jitd").stats().compiles > 0)
