-- Runs one real Lua program at its usual job, and prints its results.
--
-- Usage: run_app.lua NAME SOURCES, where the folder SOURCES holds the programs' checkouts.
local names = { "fennel", "libdeflate", "luacheck", "tl" }
local name, sources = ...
if name == "--list" then
  print(table.concat(names, "\n"))
  return
end
assert(sources, "usage: run_app.lua NAME SOURCES")

-- The files of one checkout.
local function checkout(folder)
  local root = sources .. "/" .. folder .. "/"
  local function read(file)
    local handle = assert(io.open(root .. file, "rb"))
    local text = handle:read("*a")
    handle:close()
    return text
  end
  return { root = root, read = read }
end

require("workloads." .. name)(checkout)
