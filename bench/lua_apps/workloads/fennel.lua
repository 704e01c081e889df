-- Fennel's bootstrap compiler translates the sources of the real compiler to Lua.
local MODULES = { "binary", "compiler", "friend", "parser", "repl", "specials", "utils", "view" }

return function(checkout)
  local files = checkout "Fennel"
  local fennel = dofile(files.root .. "bootstrap/fennel.lua")
  fennel.path = files.root .. "src/?.fnl"
  for _, module in ipairs(MODULES) do
    local file = "src/fennel/" .. module .. ".fnl"
    local code = fennel.compileString(files.read(file), { filename = file, ["compiler-env"] = _G })
    -- The order of a table's fields in the code follows `pairs`, so only its size repeats.
    print(module, select(2, code:gsub("\n", "")))
  end
end
