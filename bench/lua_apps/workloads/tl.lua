-- The Teal compiler checks the types of its own source, and translates it to Lua.
return function(checkout)
  local files = checkout "tl"
  local tl = dofile(files.root .. "tl.lua")
  local env = assert(tl.new_env { defaults = { gen_target = "5.1", gen_compat = "off" } })
  local code, result = tl.gen(files.read "tl.tl", env)
  print(#result.syntax_errors, #result.type_errors)
  print((assert(code, "tl gave no code")))
end
