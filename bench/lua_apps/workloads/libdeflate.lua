-- LibDeflate compresses text, a web page and a spreadsheet at its usual level, and restores them.
local INPUTS = { "alice29.txt", "html", "kennedy.xls", "lcet10.txt" }

return function(checkout)
  local files = checkout "LibDeflate"
  local deflate = dofile(files.root .. "LibDeflate.lua")
  for _, input in ipairs(INPUTS) do
    local text = files.read("tests/data/3rdparty/" .. input)
    local compressed = deflate:CompressDeflate(text, { level = 6 })
    assert(deflate:DecompressDeflate(compressed) == text, input .. " was not restored")
    print(input, #compressed, deflate:Adler32(compressed))
  end
end
